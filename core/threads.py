"""Running a kernel on several cores.

Plain threads over ranges need no second, parallel compilation of each kernel, and do not fight
Blender's own thread pool as numba's OpenMP layer does.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

# Waking a thread costs as much as a few thousand light elements.
_SMALLEST_RANGE = 8192

_limit = 0


def set_thread_limit(count: int) -> None:
    """Use at most `count` threads; 0 for one on each core."""
    global _limit
    _limit = count


def in_parallel(kernel: Callable[..., Any], count: int, *arguments: Any) -> list[Any]:
    """Call `kernel(start, stop, *arguments)` on ranges that cover `count` independent elements."""
    parts = max(1, min(_limit or _core_count(), count // _SMALLEST_RANGE))
    cuts = [count * part // parts for part in range(parts + 1)]
    others = [
        _pool().submit(kernel, cuts[part], cuts[part + 1], *arguments) for part in range(1, parts)
    ]
    return [kernel(0, cuts[1], *arguments), *(other.result() for other in others)]


@cache
def _core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_core_count(), thread_name_prefix="physbake")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # Threads do not survive a fork.
