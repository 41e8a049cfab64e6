"""Loops that numpy does badly, compiled by numba and shared among the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import threadpool_limits

from .caching import DependencyCache

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_THREADS = 8  # beyond this, the steps that cannot be shared set the time
CHUNK = 8192
REORDERING = {"reassoc", "contract", "arcp", "nsz"}  # fast arithmetic that still respects infinities and NaN


def compiled(function: Function) -> Function:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": REORDERING, "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = DependencyCache(dispatcher)  # where `cache=True` would put numba's own
    return cast(Function, dispatcher)


def in_parallel(loop: Callable[..., Any], count: int, *arguments: Any) -> None:
    """Call `loop(start, stop, *arguments)` on spans that cover `count` rows. Each may write only its own rows."""
    if count <= CHUNK:
        loop(0, count, *arguments)
    else:
        list(_pool().map(lambda start: loop(start, min(start + CHUNK, count), *arguments), range(0, count, CHUNK)))


def each_in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For work that lets go of the interpreter's lock, and does not itself share out any."""
    return list(_pool().map(work, items))


def together(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """For two steps that each leave a core idle much of the time. Either may share out work."""
    with ThreadPoolExecutor(1) as beside:
        later = beside.submit(second)
        return first(), later.result()


@cache
def _pool() -> ThreadPoolExecutor:
    """Plain threads, because numba's own would be one more OpenMP runtime in the process."""
    alone = partial(threadpool_limits, 1, "openmp")
    return ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS), initializer=alone)
