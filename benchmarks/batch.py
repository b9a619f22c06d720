"""Many files: two jobs against one, and a worker's memory from file to file."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ..addon.demo.scenes import SCENES
from .measure import Row, race, seconds

_LIGHT = ("fox", "plants", "stairs", "jelly", "crane")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shots = _shots(folder, 100)
        peaks = [each["peak_memory"] / 1e6 for each in _bake(folder, shots, 1)]
        figure = f"{peaks[19]:.0f} MB after 20, {peaks[-1]:.0f} MB after 100"
        yield Row("A worker's peak memory", figure, "flat", peaks[-1] < 1.05 * peaks[19])

        def past_start_up(jobs: int) -> float:
            """Each worker is first given a shot of each sort, to load its kernels."""
            warming = sorted(shots[: 5 * jobs], key=lambda path: path.name.split()[1])
            start_up = seconds(partial(_bake, folder, warming, jobs))
            return seconds(partial(_bake, folder, warming + shots[20:40], jobs)) - start_up

        one, two = race(5, partial(past_start_up, 1), partial(past_start_up, 2))
        figure = f"{one:.2f} s, {two:.2f} s: {one / two:.2f}x"
        yield Row("20 light shots, one job and two", figure, "1.7x", one >= 1.7 * two)


def _shots(folder: Path, count: int) -> list[Path]:
    paths = [folder / f"{n:03} {_LIGHT[n % len(_LIGHT)]}.blend" for n in range(count)]
    for sort, path in zip(_LIGHT, paths, strict=False):
        bpy.ops.wm.read_homefile(use_empty=True)
        SCENES[sort]()
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    for earlier, path in zip(paths, paths[len(_LIGHT) :], strict=False):
        shutil.copy(earlier, path)
    return paths


def _bake(folder: Path, shots: list[Path], jobs: int) -> list[dict[str, Any]]:
    report = folder / "report.json"
    flags = [f"--output={folder / 'out'}", f"--jobs={jobs}", "--threads=1", f"--report={report}"]
    subprocess.run([sys.executable, "-m", "physbake", "bake", *shots, *flags], check=True)
    return json.loads(report.read_text())["files"]
