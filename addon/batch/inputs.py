"""Expanding the command line's files, folders and patterns to inputs with unique output names."""

import glob
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple


class Input(NamedTuple):
    path: Path
    name: Path  # Relative to the folder of the outputs.


def inputs_of(words: Sequence[Path], output: Path | None) -> list[Input]:
    """An argument that matches nothing stays an input, so that it is reported as a failed file."""
    found: dict[str, Input] = {}
    for word in words:
        for each in list(_expanded(word, output)) or [Input(word, Path(word.name or "blend"))]:
            found.setdefault(os.path.realpath(each.path), each)
    return _with_unique_names(list(found.values()))


def as_on_any_disk(path: Path) -> str:
    """A key under which paths clash on any file system. Some ignore case and Unicode form."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _expanded(word: Path, output: Path | None) -> Iterator[Input]:
    is_pattern = not os.path.lexists(word)
    matches = sorted(map(Path, glob.glob(str(word), recursive=True))) if is_pattern else [word]
    for match in matches:
        if os.path.isdir(match):
            found = [Input(each, each.relative_to(match)) for each in _blends_under(match)]
        else:
            is_wanted = not is_pattern or match.suffix.lower() == ".blend"
            found = [Input(match, Path(match.name))] * is_wanted
        # Skip an output folder inside the searched one, or a second run would bake the first's
        # outputs.
        skips = output and _root_of(word).resolve() != output.resolve()
        skips = skips and _is_under(output, _root_of(word)) and (is_pattern or word.is_dir())
        yield from (each for each in found if not (skips and _is_under(each.path, output)))


def _root_of(word: Path) -> Path:
    return next((each for each in (word, *word.parents) if os.path.isdir(each)), Path())


def _is_under(path: Path | None, folder: Path | None) -> bool:
    return bool(path and folder and path.resolve().is_relative_to(folder.resolve()))


def _blends_under(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(".blend") and not name.startswith("."):
                yield Path(parent, name)
    # Unreadable folders become inputs too, so that they are reported as failures.
    yield from (Path(error.filename) for error in unreadable)


def _with_unique_names(inputs: list[Input]) -> list[Input]:
    """Where names clash, prefix each with its folders from the point at which the paths differ."""
    namesakes = defaultdict(list)
    for index, each in enumerate(inputs):
        namesakes[as_on_any_disk(each.name)].append(index)
    for group in (each for each in namesakes.values() if len(each) > 1):
        parts = [Path(os.path.abspath(inputs[index].path)).parts for index in group]
        levels = zip(*(each[:-1] for each in parts), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        for index, own in zip(group, parts, strict=True):
            inputs[index] = inputs[index]._replace(name=Path(*own[max(shared, 1) :]))
    names = numbered_if_clashing([each.name for each in inputs])
    return [each._replace(name=name) for each, name in zip(inputs, names, strict=True)]


def numbered_if_clashing(names: Sequence[Path]) -> list[Path]:
    """Number any names that still clash: "a.blend", "a~2.blend"."""
    taken, apart = set(), []
    for name in names:
        own, number = name, 1
        while as_on_any_disk(own) in taken:
            own = name.with_stem(f"{name.stem}~{(number := number + 1)}")
        taken.add(as_on_any_disk(own))
        apart.append(own)
    return apart
