"""Progress and messages on a terminal."""

import shutil
import sys
import time
from collections.abc import Iterable

from ..job import Job, Progress

_BAR_WIDTH = 24
_SECONDS_BETWEEN_DRAWS = 0.1


def run_job(job: Job, label: str) -> None:
    try:
        show_progress(job, label)
    finally:
        job.cancel()
    for warning in job.warnings:
        complain(f"{label}: warning: {warning}")


def show_progress(steps: Iterable[Progress], label: str) -> None:
    """Run the steps under a bar. A log file gets no bar."""
    width = shutil.get_terminal_size().columns - 1
    drawn = 0.0
    try:
        for progress in steps:
            if sys.stderr.isatty() and time.monotonic() - drawn > _SECONDS_BETWEEN_DRAWS:
                drawn = time.monotonic()
                bar = ("#" * round(progress.share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
                line = f"[{bar}] {progress}  {printable(label)}"[:width].ljust(width)
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
    finally:
        if drawn:
            print(f"\r{' ' * width}\r", end="", file=sys.stderr, flush=True)


def say(text: str) -> None:
    print(printable(text), flush=True)


def complain(text: str) -> None:
    print(printable(f"physbake: {text}"), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """A name must not break the line, steer the terminal, or trip its encoding."""
    plain = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)
