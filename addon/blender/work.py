"""Running long work as a series of short steps, so that the window stays alive and can cancel it.

Blender handles no events while Python runs on its main thread, and only that thread may use bpy. So
work is a generator that yields its progress, and what needs no bpy goes to another thread.
"""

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

Fractions = Generator[float, None, None]  # Steps that yield the fraction done, from 0 to 1.

_ROOT_PACKAGE = __name__.rsplit(".", 3)[0]  # An extension's is "bl_ext.<repository>.physbake".
_SECONDS_BEFORE_ESTIMATE = 0.5  # An earlier estimate of the time left would jump about.


class SteppedJob:
    """A job that runs as it is iterated. `cancel`, like any error, leaves the scene as it was."""

    def __init__(self, steps: Generator[Progress, None, None]) -> None:
        self.summary = ""
        self.warnings: list[str] = []
        self._steps = _quietly(steps)

    def __iter__(self) -> Iterator[Progress]:
        return self._steps

    def cancel(self) -> None:
        self._steps.close()


def importing(*names: str) -> Iterator[Progress]:
    """Import modules in the background. They load numba, so the add-on starts without them."""
    for name in names:
        if (module := f"{_ROOT_PACKAGE}.{name}") not in sys.modules:
            steps = _in_background(partial(import_module, module), lambda: 0.0)
            yield from timed("Starting", steps)


def compiling() -> Iterator[Progress]:
    """Compile the kernels of all imported modules in the background."""
    from ...core import jit

    use_extension_cache()
    if kernels := jit.uncompiled_kernels():
        steps = _in_background(lambda: [each.compile() for each in kernels], jit.compiled_fraction)
        yield from timed("Compiling", steps)


def off_the_main_thread(steps: Steps[Result]) -> Steps[Result]:
    """Run steps that never use bpy on another thread. Cancelling stops after the current step."""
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
    """If the add-on is an installed extension, keep its compiled kernels in its user folder."""
    from ...core import kernel_cache

    if _ROOT_PACKAGE.startswith("bl_ext."):
        kernel_cache.set_folder(Path(bpy.utils.extension_path_user(_ROOT_PACKAGE, path="kernels")))


def timed(task: str, fractions: Fractions) -> Generator[Progress, None, None]:
    """Turn fractions into progress reports, with an estimate of the time left."""
    started = time.perf_counter()
    try:
        for fraction in fractions:
            elapsed = time.perf_counter() - started
            known = fraction > 0.0 and elapsed > _SECONDS_BEFORE_ESTIMATE
            yield Progress(task, fraction, elapsed * (1.0 - fraction) / fraction if known else None)
    finally:
        fractions.close()


def _in_background(work: Callable[[], object], fraction: Callable[[], float]) -> Fractions:
    """Yield the progress of work on another thread. If cancelled it runs on, for the next job."""
    for _ in in_background(work):
        yield fraction()


def _quietly(steps: Generator[Progress, None, None]) -> Generator[Progress, None, None]:
    with changes.quietly():
        yield from steps
