"""Running tasks on a Dask cluster whose machines share their folders.

Each Dask thread runs its task in a worker process of ours, so a crash of Blender fails one file and
never the Dask worker. When a machine is lost, Dask gives its tasks to another.
"""

import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from ...core.errors import BakeError
from ...core.threads import core_count
from .pool import POLL_SECONDS, TaskEvent
from .process import Worker
from .tasks import Result, Task

_IDLE_SECONDS = 60.0  # An idle process ends after this long, in case its batch was killed.
# How often to check that the cluster has workers. It is also the timeout for fetching a result.
_WORKER_POLL_SECONDS = 5.0

# The state on a Dask worker, by the ID of each batch.
_idle: dict[str, dict[Worker, threading.Timer]] = defaultdict(dict)
_busy: dict[str, set[Worker]] = defaultdict(set)
_ended: set[str] = set()
_lock = threading.Lock()


class Cluster:
    """A `Runner` that submits the tasks to a Dask scheduler."""

    def __init__(self, address: str, warn: Callable[[str], None]) -> None:
        if not __name__.startswith("physbake."):
            raise BakeError("--scheduler", "the extension has no Dask", "Use physbake from pip")
        try:
            from distributed import Client
        except ImportError:
            remedy = 'Install physbake with its extra "dask"'
            raise BakeError("--scheduler", "Dask is not installed", remedy) from None
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = f"no Dask scheduler answers there ({error})"
            raise BakeError(address, cause, "Start one with `dask scheduler`") from None
        self._batch, self._warn = uuid.uuid4().hex, warn
        self._futures: dict[int, Any] = {}

    def run(self, tasks: Sequence[Task]) -> Iterator[TaskEvent]:
        futures = self._client.map(work, list(map(asdict, tasks)), batch=self._batch, pure=False)
        self._futures, next_poll, has_workers = dict(enumerate(futures)), 0.0, True
        while self._futures:
            time.sleep(POLL_SECONDS)
            for index in [index for index, each in self._futures.items() if each.done()]:
                if result := _result_of(self._futures[index]):
                    del self._futures[index]
                    yield TaskEvent(index, result)
            if time.monotonic() > next_poll:
                next_poll, had_workers = time.monotonic() + _WORKER_POLL_SECONDS, has_workers
                with suppress(Exception):  # A lost scheduler fails the futures.
                    has_workers = bool(self._client.nthreads())
                if had_workers and not has_workers:
                    self._warn("the cluster has no workers. Waiting for `dask worker`.")

    def close(self, at_once: bool) -> None:
        with suppress(Exception):
            self._client.cancel(list(self._futures.values()))
            self._client.run(end, self._batch, at_once, on_error="ignore")
        self._client.close()


def _result_of(future: Any) -> Result | None:
    """A finished future's result, or None if that was lost with its machine and is being redone."""
    from distributed import CancelledError

    try:
        return Result(**future.result(timeout=_WORKER_POLL_SECONDS))
    except TimeoutError:
        return None
    except (Exception, CancelledError) as error:
        reason = next(iter(str(error).splitlines()), "")
        return Result("failed", f"the cluster failed on it ({type(error).__name__}: {reason}).")


def work(task: dict[str, Any], batch: str) -> dict[str, Any]:
    """On a Dask worker: run one task in an idle worker process, or in a new one."""
    from distributed import get_worker

    with _lock:
        if batch in _ended:
            return asdict(Result("pending"))
        if _idle[batch]:
            worker, timer = _idle[batch].popitem()
            timer.cancel()
        else:
            worker = Worker(max(core_count() // get_worker().state.nthreads, 1))
        _busy[batch].add(worker)
    try:
        return asdict(worker.run(Task(**task)))
    finally:
        with _lock:
            _busy[batch].discard(worker)
            timer = _idle[batch][worker] = threading.Timer(_IDLE_SECONDS, _retire, [batch, worker])
            timer.daemon = True
            timer.start()


def end(batch: str, at_once: bool) -> None:
    """On a Dask worker: stop all the processes of a batch."""
    with _lock:
        _ended.add(batch)
        workers = [*_idle.pop(batch, ()), *_busy.pop(batch, ())]
    for worker in workers:
        if not at_once:
            worker.close()
        worker.kill()


def _retire(batch: str, worker: Worker) -> None:
    with _lock:
        is_idle = _idle[batch].pop(worker, None) is not None
    if is_idle:
        worker.close()
