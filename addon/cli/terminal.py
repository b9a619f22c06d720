"""Progress and messages on a terminal."""

import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...core.errors import BakeError
from ...core.steps import Progress

if TYPE_CHECKING:
    from ..job import Work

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


def run_job(job: "Work", label: str) -> None:
    try:
        show_progress(job, label)
    finally:
        job.cancel()
    for warning in job.warnings:
        complain(f"{label}: warning: {warning}")


def show_progress(steps: Iterable[Progress], label: str) -> None:
    with Bar() as bar:
        for progress in steps:
            bar.draw(progress, label)


class Bar:
    """A log file gets none."""

    def __init__(self) -> None:
        self._width, self._drawn = shutil.get_terminal_size().columns - 1, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def draw(self, progress: Progress, label: str) -> None:
        if sys.stderr.isatty() and time.monotonic() - self._drawn > _SECONDS_BETWEEN_DRAWS:
            self._drawn = time.monotonic()
            bar = ("#" * round(progress.share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            line = f"[{bar}] {progress}  {printable(label)}"[: self._width].ljust(self._width)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._drawn:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
        self._drawn = 0.0


def say(text: str) -> None:
    print(printable(text), flush=True)


def complain(text: str) -> None:
    print(printable(f"physbake: {text}"), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """A name must not break the line, steer the terminal, or trip its encoding."""
    plain = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)
