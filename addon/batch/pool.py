"""Running tasks in a pool of worker processes on this machine."""

import queue
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from ...core.steps import Progress
from ...core.threads import core_count
from .process import Worker
from .tasks import Result, Task

POLL_SECONDS = 0.2  # Waits need a timeout, because on Windows Ctrl-C cannot interrupt one without.


class TaskEvent(NamedTuple):
    task: int  # The task's index.
    payload: Result | Progress


class Runner(Protocol):
    """Something that runs tasks: a local `Pool` or a Dask `Cluster`."""

    def run(self, tasks: Sequence[Task]) -> Iterator[TaskEvent]:
        """Yield progress and results, until every task has had its result."""

    def close(self, at_once: bool) -> None:
        """Stop all the workers. With `at_once` they are killed without time to exit."""


class Pool:
    def __init__(self, jobs: int) -> None:
        self._workers = [Worker(max(core_count() // jobs, 1)) for _ in range(jobs)]
        self._threads: list[threading.Thread] = []

    def run(self, tasks: Sequence[Task]) -> Iterator[TaskEvent]:
        events: queue.SimpleQueue[TaskEvent] = queue.SimpleQueue()
        indices = iter(range(len(tasks)))

        def tell(index: int, progress: Progress) -> None:
            events.put(TaskEvent(index, progress))

        def feed(worker: Worker) -> None:
            for index in indices:
                try:
                    result = worker.run(tasks[index], partial(tell, index))
                except Exception as error:  # Without a result the batch would wait for ever.
                    result = Result("failed", f"physbake itself failed ({error!r}).")
                events.put(TaskEvent(index, result))

        self._threads = [
            threading.Thread(target=feed, args=[worker], daemon=True) for worker in self._workers
        ]
        for thread in self._threads:
            thread.start()
        left = len(tasks)
        while left:
            try:
                event = events.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            left -= isinstance(event.payload, Result)
            yield event

    def close(self, at_once: bool) -> None:
        for worker in self._workers:
            if not at_once:
                worker.close()
            worker.kill()
        for thread in self._threads:
            thread.join()  # The thread deletes its worker's temporary files.
