"""The summary table for the terminal, and the JSON report that docs/formats.md describes."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ... import __version__
from ...core import disk
from .tasks import Result, Task

VERSION = 1  # The version of the report's format.
_STATUSES = ("done", "skipped", "failed", "pending")


def write(path: Path, tasks: Sequence[Task], results: Sequence[Result], seconds: float) -> None:
    counts = Counter(result.status for result in results)
    files = [
        {
            "action": task.action,
            "input": task.input,
            "output": task.output or None,
            "variation": task.variation,
            **{name: value for name, value in asdict(result).items() if name != "messages"},
        }
        for task, result in zip(tasks, results, strict=True)
    ]
    whole = {
        "version": VERSION,
        "physbake": __version__,
        "seconds": seconds,
        "counts": {status: counts[status] for status in _STATUSES},
        "files": files,
    }
    disk.make_folder(path.parent)
    disk.remove_temporaries(path)
    with disk.atomic_write(path) as temporary:
        temporary.write_text(json.dumps(whole, indent=1) + "\n", encoding="ascii")


def is_report(path: Path) -> bool:
    """Whether a file is one of our reports, and so may be replaced."""
    with suppress(TypeError, ValueError):
        entries = dict(json.loads(path.read_bytes()))
        return {"version", "physbake", "counts", "files"} <= entries.keys()
    return False


def table(tasks: Sequence[Task], results: Sequence[Result], seconds: float) -> Iterator[str]:
    """The lines of the summary. Names come last, since their width on a terminal is unknown."""
    row = "{:<8} {:>7} {:>8} {:>9} {:>8}  {}".format
    yield row("Status", "Objects", "Seconds", "Megabytes", "Warnings", "File")
    for task, result in zip(tasks, results, strict=True):
        size = "" if result.bytes is None else f"{result.bytes / 1e6:.1f}"
        figures = (len(result.objects) or "", f"{result.seconds:.1f}", size, len(result.warnings))
        yield row(result.status, *figures, task.name)
    counts = Counter(result.status for result in results)
    parts = [f"{counts[status]} {status}" for status in _STATUSES if counts[status]]
    yield f"{', '.join(parts) or 'Nothing to do'}, in {seconds:.1f} s"
