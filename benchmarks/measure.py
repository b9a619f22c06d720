"""Timing, memory and reporting, for every benchmark."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


class Row(NamedTuple):
    what: str
    figure: str
    target: str = ""
    met: bool = True


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def race(runs: int, *entrants: Callable[[], float]) -> list[float]:
    """The median of each entrant's times. They take turns, so a busy spell hits them all."""
    times = [[entrant() for entrant in entrants] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_growth(work: Callable[[], object]) -> int:
    """By how many bytes the work raises the process's resident memory, at its peak. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")  # Forget earlier peaks.
    before = _status("VmRSS:")
    work()
    return max(peak_resident() - before, 0)


def peak_resident() -> int:
    return _status("VmHWM:")


def _status(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Arguments and result travel as JSON. multiprocessing would pass on bpy's module path."""
    script = (
        f"import json, sys; from {function.__module__} import {function.__name__} as function;"
        "print('RESULT', json.dumps(function(*json.loads(sys.argv[1]))), flush=True)"
    )
    command = [sys.executable, "-c", script, json.dumps(arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(output.split("RESULT")[1].splitlines()[0])
