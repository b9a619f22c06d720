"""Progress and messages on a terminal."""

import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

from ...core.errors import BakeError
from ..job import Progress, Work

_BAR_WIDTH = 24
_SECONDS_BETWEEN_DRAWS = 0.1


def for_each_file(files: Iterable[Path], work: Callable[[Path], None]) -> int:
    """Returns the exit status."""
    status = 0
    for file in files:
        try:
            work(file)
        except BakeError as error:
            named = str(error).startswith(f'"{file}"')
            complain(str(error) if named else f"{file}: {error}")
            status = 1
        except Exception:  # A fault of ours must not cost the other files their turn.
            complain(f"{file}: physbake itself failed. Please report this:")
            traceback.print_exc()
            status = 1
    return status


def run_job(job: Work, label: str) -> None:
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
