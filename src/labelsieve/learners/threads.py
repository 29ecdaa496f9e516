"""One thread for each fold, in place of threads inside each matrix product."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

A = TypeVar("A")
B = TypeVar("B")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def one_thread() -> AbstractContextManager[object]:
    """For many small steps. NumPy and SciPy each have a pool, whose idle threads spin and clash."""
    return _blas().limit(limits=1)  # type: ignore[no-any-return]


def in_parallel(work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """Also spreads the steps between products, which BLAS alone leaves on one core."""
    threads = max((library["num_threads"] for library in _blas().info()), default=1)
    workers = min(threads, len(items))
    if workers < 2:
        return list(map(work, items))
    with _blas().limit(limits=threads // workers), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def in_parallel_with_openmp(work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """For a library that is loaded. Its own threads gain little on the short steps of a tree."""
    openmp = ThreadpoolController().select(user_api="openmp")
    threads = min((library["num_threads"] for library in openmp.info()), default=1)
    workers = min(threads, len(items))
    if workers < 2:
        return list(map(work, items))
    # Each thread has a limit of its own.
    share = partial(openmp.limit, limits=threads // workers)
    with share(), ThreadPoolExecutor(workers, initializer=share) as pool:
        return list(pool.map(work, items))
