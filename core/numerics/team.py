"""Threads that work through many short stages together, without leaving compiled code.

One thread leads. It makes all the decisions, and announces each stage. A stage has a fixed number
of independent parts, which the leader and its helpers claim one at a time. So the leader alone can
get through all of them, and the number of helpers cannot change a result.
"""

import numpy as np

from ..arrays import CountTable
from ..jit import inline
from .atomics import atomic_load, compare_and_increment, fetch_add

# Each counter has a row, and so a cache line, of its own. The rows after these count how often each
# part has been claimed.
_ANNOUNCED, _FINISHED, _DISMISSED, _CLAIMS = range(4)
_CACHE_LINE = 8  # In counters.


def new_team(part_count: int) -> CountTable:
    """The counters for one call of a kernel."""
    return np.zeros((_CLAIMS + part_count, _CACHE_LINE), np.int64)


@inline
def part_count_of(team: CountTable) -> int:
    return len(team) - _CLAIMS


@inline
def announce(team: CountTable, stage: int) -> int:
    """The leader begins a stage. Returns its serial number, from 1."""
    team[_ANNOUNCED, 1] = stage
    return fetch_add(team[_ANNOUNCED]) + 1


@inline
def await_stage(team: CountTable, serial: int) -> int:
    """A helper waits for a later stage than this. Returns its serial number, or 0 at the end."""
    while not atomic_load(team[_DISMISSED]):
        latest = atomic_load(team[_ANNOUNCED])
        if latest > serial:
            return latest
    return 0


@inline
def claim(team: CountTable, serial: int, part: int) -> bool:
    """Whether this thread is to do a part of a stage. If so, it must `finish` it."""
    claims = team[_CLAIMS + part]
    return atomic_load(claims) == serial - 1 and compare_and_increment(claims, serial - 1)


@inline
def stage_of(team: CountTable) -> int:
    """What was announced. It cannot change while a claimed part is unfinished."""
    return team[_ANNOUNCED, 1]


@inline
def finish(team: CountTable) -> None:
    fetch_add(team[_FINISHED])


@inline
def await_parts(team: CountTable, serial: int) -> None:
    """The leader waits for the end of a stage."""
    while atomic_load(team[_FINISHED]) < serial * part_count_of(team):
        pass


@inline
def dismiss(team: CountTable) -> None:
    fetch_add(team[_DISMISSED])
