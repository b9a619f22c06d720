"""A bake as a series of short steps, so that a window stays alive and can cancel it."""

import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import bpy

from ..core.errors import BakeError
from .bpy_types import Object, Scene

_ROOT_PACKAGE = __name__.rsplit(".", 2)[0]
_POLL_SECONDS = 0.01
_SECONDS_BEFORE_ESTIMATE = 0.5
# Each Python callback of a redraw waits this long for a busy thread. The default is 5 ms.
_SWITCH_SECONDS = 0.0002


class Progress(NamedTuple):
    task: str
    share: float
    seconds_left: float | None

    def __str__(self) -> str:
        if self.seconds_left is None:
            return f"{self.task} {self.share:.0%}"
        minutes, seconds = divmod(round(self.seconds_left), 60)
        return f"{self.task} {self.share:.0%}, {minutes}:{seconds:02} left"


class Job:
    """Iterate to run it. `cancel`, like any error, leaves the scene as it was."""

    def __init__(self, scene: Scene, objects: Sequence[Object]) -> None:
        self.summary = ""
        self.warnings: list[str] = []
        self._steps = self._run(scene, objects)

    def __iter__(self) -> Iterator[Progress]:
        return self._steps

    def cancel(self) -> None:
        self._steps.close()

    def _run(self, scene: Scene, objects: Sequence[Object]) -> Generator[Progress, None, None]:
        started = time.perf_counter()
        world = f"{_ROOT_PACKAGE}.core.world"
        if world not in sys.modules:
            yield from timed("Starting", _in_background(lambda: import_module(world), lambda: 0.0))
        # These bring in numba, which enabling the add-on must not wait for.
        from ..core import jit
        from .pipeline import Pipeline

        pipeline = Pipeline(scene, objects, self.warnings)
        if _ROOT_PACKAGE.startswith("bl_ext."):
            jit.set_cache_root(Path(bpy.utils.extension_path_user(_ROOT_PACKAGE, path="kernels")))
        if kernels := jit.uncompiled_kernels():
            compiling = _in_background(lambda: [k.compile() for k in kernels], jit.compiled_share)
            yield from timed("Compiling", compiling)
        try:
            yield from timed("Baking", pipeline.run())
        except MemoryError:
            raise BakeError(
                scene.name, "the bake ran out of memory", "Bake fewer frames or objects"
            ) from None
        self.summary = f"Baked {pipeline.describe()} in {time.perf_counter() - started:.2f} s"


Shares = Generator[float, None, None]


def timed(task: str, shares: Shares) -> Generator[Progress, None, None]:
    started = time.perf_counter()
    try:
        for share in shares:
            elapsed = time.perf_counter() - started
            known = share > 0.0 and elapsed > _SECONDS_BEFORE_ESTIMATE
            yield Progress(task, share, elapsed * (1.0 - share) / share if known else None)
    finally:
        shares.close()


def _in_background(work: Callable[[], object], share: Callable[[], float]) -> Shares:
    """For work that needs no bpy. If the job is cancelled it carries on, and serves the next."""
    outcome: Future[object] = Future()

    def run() -> None:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)
        finally:
            if usual > 2.0 * _SWITCH_SECONDS:  # Or it is a cancelled job's, which restores it.
                sys.setswitchinterval(usual)

    Thread(target=run, name="physbake", daemon=True).start()
    while wait([outcome], _POLL_SECONDS).not_done:
        yield share()
    outcome.result()
