"""`--set` with several values: one variation for each combination."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core import kinds  # noqa: F401  It declares every group of settings.
from ...core.settings import skin, timing  # noqa: F401
from ...core.settings.declare import Settings, specs

MOST_VARIATIONS = 1000
_LONGEST_STEM = 200  # In bytes. Most file systems take 255, and caches add a suffix.


class Variation(NamedTuple):
    assignments: list[str]
    values: dict[str, str]  # By path, of the settings that vary.

    @property
    def label(self) -> str:
        """Each path is cut to its last word, unless that would make two alike."""
        ends = [path.rpartition(".")[2] for path in self.values]
        names = ends if len(set(ends)) == len(ends) else list(self.values)
        return " ".join(map("=".join, zip(names, self.values.values(), strict=True)))

    def name_for(self, file: Path) -> Path:
        if not self.values:
            return file
        words = re.sub(r"[^\w.=+-]+", "_", self.label)
        stem = f"{file.stem}__{words}".encode(errors="replace")[:_LONGEST_STEM]
        return file.with_stem(stem.decode(errors="ignore"))


def variations_of(texts: Sequence[str]) -> list[Variation]:
    """Raises ValueError for too many. Of two texts for one setting, the later counts."""
    choices = dict(map(_choices_in, texts))
    if (count := math.prod(map(len, choices.values()))) > MOST_VARIATIONS:
        raise ValueError(f"--set makes {count:,} variations, and the most is {MOST_VARIATIONS:,}")
    return [
        Variation(
            [f"{path}={value}" for path, value in chosen],
            {path: value for path, value in chosen if len(choices[path]) > 1},
        )
        for chosen in itertools.product(*([(p, v) for v in each] for p, each in choices.items()))
    ]


def _choices_in(text: str) -> tuple[str, list[str]]:
    """An object's name may hold an equals sign, so the last one after a word counts."""
    found = re.fullmatch(r"(.*\.(\w+))=(.*)", text, re.DOTALL)
    if not found:
        raise ValueError(f"{text!r} is not of the form OBJECT.PATH=VALUE")
    path, setting, listed = found.groups()
    if setting in _vector_names():
        values = re.findall(r"\([^()]*\)", listed)
        return path, list(dict.fromkeys(values)) if ",".join(values) == listed != "" else [listed]
    values = [each.replace("\\,", ",") for each in re.split(r"(?<!\\),", listed)]
    return path, list(dict.fromkeys(values))


def _vector_names(group: type[Settings] = Settings) -> Iterator[str]:
    yield from (name for name, spec in specs(group).items() if isinstance(spec.default, tuple))
    for special in group.__subclasses__():
        yield from _vector_names(special)
