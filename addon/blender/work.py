"""Work as a series of short steps, so that a window stays alive and can cancel it."""

import sys
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import bpy

from ...core.steps import Progress, Result, Steps
from ...core.threads import in_background
from . import changes

Fractions = Generator[float, None, None]

_ROOT_PACKAGE = __name__.rsplit(".", 3)[0]
_SECONDS_BEFORE_ESTIMATE = 0.5  # An earlier guess of the time left would jump about.


class Work:
    """Iterate to run it. `cancel`, like any error, leaves the scene as it was."""

    def __init__(self, steps: Generator[Progress, None, None]) -> None:
        self.summary = ""
        self.warnings: list[str] = []
        self._steps = _quietly(steps)

    def __iter__(self) -> Iterator[Progress]:
        return self._steps

    def cancel(self) -> None:
        self._steps.close()


def importing(*names: str) -> Iterator[Progress]:
    """Modules that bring in numba, which enabling the add-on must not wait for."""
    for name in names:
        if (module := f"{_ROOT_PACKAGE}.{name}") not in sys.modules:
            steps = _in_background(partial(import_module, module), lambda: 0.0)
            yield from timed("Starting", steps)


def compiling() -> Iterator[Progress]:
    """The kernels of all that has been imported."""
    from ...core import jit

    use_extension_cache()
    if kernels := jit.uncompiled_kernels():
        steps = _in_background(lambda: [each.compile() for each in kernels], jit.compiled_fraction)
        yield from timed("Compiling", steps)


def off_the_main_thread(steps: Steps[Result]) -> Steps[Result]:
    """For steps that never touch bpy. Cancelled, it stops after the one that is under way."""
    fraction, results = 0.0, []

    def step() -> None:
        nonlocal fraction
        try:
            fraction = next(steps)
        except StopIteration as done:
            results.append(done.value)

    while not results:
        for _ in in_background(step):
            yield fraction
        yield fraction
    return results[0]


def use_extension_cache() -> None:
    """An installed extension keeps its compiled kernels in its own folder."""
    from ...core import kernel_cache

    if _ROOT_PACKAGE.startswith("bl_ext."):
        kernel_cache.set_folder(Path(bpy.utils.extension_path_user(_ROOT_PACKAGE, path="kernels")))


def timed(task: str, fractions: Fractions) -> Generator[Progress, None, None]:
    started = time.perf_counter()
    try:
        for fraction in fractions:
            elapsed = time.perf_counter() - started
            known = fraction > 0.0 and elapsed > _SECONDS_BEFORE_ESTIMATE
            yield Progress(task, fraction, elapsed * (1.0 - fraction) / fraction if known else None)
    finally:
        fractions.close()


def _in_background(work: Callable[[], object], fraction: Callable[[], float]) -> Fractions:
    """If the job is cancelled the work carries on, and serves the next."""
    for _ in in_background(work):
        yield fraction()


def _quietly(steps: Generator[Progress, None, None]) -> Generator[Progress, None, None]:
    with changes.quietly():
        yield from steps
