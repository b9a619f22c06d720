"""Wedges: `--set` with lists of values, which makes one variation for each combination."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core.settings import timing  # noqa: F401  Importing it declares the scene's settings.
from ...core.settings.declare import Settings, Spec, specs
from ...core.world import kinds  # noqa: F401  Importing it declares the kinds' settings.

MAX_VARIATIONS = 1000  # The number multiplies with each list, so a mistake can make it huge.
# Digits that, after a comma, are more likely decimals than a second value.
_COMMON_FRACTIONS = {"5", "25", "75"}
_MAX_STEM_BYTES = 200  # Most file systems allow 255, and caches add a suffix.


class Variation(NamedTuple):
    assignments: list[str]
    values: dict[str, str]  # Only the settings that vary, by their path.

    @property
    def label(self) -> str:
        """The values as "name=value". Paths are cut to their last word, unless two would clash."""
        ends = [path.rpartition(".")[2] for path in self.values]
        names = ends if len(set(ends)) == len(ends) else list(self.values)
        return " ".join(map("=".join, zip(names, self.values.values(), strict=True)))

    def name_for(self, file: Path) -> Path:
        """The file's name with this variation's label appended."""
        if not self.values:
            return file
        words = re.sub(r"[^\w.=+-]+", "_", self.label)
        stem = f"{file.stem}__{words}".encode(errors="replace")[:_MAX_STEM_BYTES]
        return file.with_stem(stem.decode(errors="ignore"))


def variations_of(texts: Sequence[str]) -> list[Variation]:
    """All the combinations. Too many raise ValueError. If a setting is repeated, the last wins."""
    choices = dict(map(_choices_in, texts))
    if (count := math.prod(map(len, choices.values()))) > MAX_VARIATIONS:
        raise ValueError(f"--set makes {count:,} variations, and the most is {MAX_VARIATIONS:,}")
    return [
        Variation(
            [f"{path}={value}" for path, value in chosen],
            {path: value for path, value in chosen if len(choices[path]) > 1},
        )
        for chosen in itertools.product(*([(p, v) for v in each] for p, each in choices.items()))
    ]


def _choices_in(text: str) -> tuple[str, list[str]]:
    """Split a text into path and values, at the last "=" after a word. Names may contain "="."""
    found = re.fullmatch(r"(.*\.(\w+))=(.*)", text, re.DOTALL)
    if not found:
        raise ValueError(f"{text!r} is not of the form OBJECT.PATH=VALUE")
    path, setting, listed = found.groups()
    declared = list(_specs_named(setting))
    if any(isinstance(spec.default, tuple) for spec in declared):
        values = re.findall(r"\([^()]*\)", listed)
        return path, list(dict.fromkeys(values)) if ",".join(values) == listed != "" else [listed]
    values = [each.replace("\\,", ",") for each in re.split(r"(?<!\\),", listed)]
    _check_decimal_commas(path, [each.strip() for each in values], declared)
    return path, list(dict.fromkeys(values))


def _check_decimal_commas(path: str, values: list[str], declared: list[Spec]) -> None:
    """Raise ValueError if a list of whole numbers is more likely to be decimals with commas."""
    if not (len(values) > 1 and all(re.fullmatch(r"[-+]?\d{1,20}", each) for each in values)):
        return
    if not (reals := [spec for spec in declared if isinstance(spec.default, float)]):
        return
    numbers = list(map(int, values))
    if len(values) == 2:
        fraction = values[1]
        # "0,5" and "1,05" more often mean 0.5 and 1.05 than two values.
        is_likely = fraction.isdigit() and (
            numbers[0] == 0
            or (fraction[0] == "0" and len(fraction) > 1)
            or fraction in _COMMON_FRACTIONS
            or (
                all(numbers[1] > (spec.usual or (0.0, spec.high))[1] for spec in reals)
                and any(spec.admits(float(".".join(values))) for spec in reals)
            )
        )
    else:  # A real list rises or falls, which "0,5,1,5" does not.
        is_likely = numbers not in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    if is_likely:
        pairs = (values[at : at + 2] for at in range(0, len(values), 2))
        decimals, listed = ",".join(map(".".join, pairs)), ",".join(f"{each}.0" for each in numbers)
        raise ValueError(
            f"the commas in {path}={','.join(values)} may be decimal commas. "
            f"Write {path}={decimals} if they are, or {path}={listed} for {len(values)} bakes"
            + f", or {path}={''.join(values)} for one large number"
            * (len(values[-1]) == 3)
        )


def _specs_named(name: str, group: type[Settings] = Settings) -> Iterator[Spec]:
    """Every declared setting of this name. Only the open file can tell which one is meant."""
    yield from filter(None, [specs(group).get(name)])
    for special in group.__subclasses__():
        yield from _specs_named(name, special)
