"""How many threads to use, and a map over them."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import joblib
from sklearn import get_config, set_config
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# A quicker task spends most of its time holding the GIL, and threads would slow it down.
_SECONDS_WORTH_A_THREAD = 1e-3
# BLAS's threads slow down the decomposition of a matrix whose shorter side is under this.
_SIDE_WORTH_BLAS_THREADS = 500
# With fewer values than this BLAS starts no threads anyway.
_FEW_VALUES = 10_000

_worker = threading.local()  # `abandoned` exists in the threads of `thread_map` alone
_blas_lock = threading.Lock()  # protects the two lists below
_blas_requests: list[int] = []
_blas_defaults: list[int] = []


def resolve_n_jobs(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` means here. Within `thread_map` it is always 1."""
    if hasattr(_worker, "abandoned"):
        return 1
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = _usable_cores(os.getpid())
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        cores = min(cores, int(limit))
    return cores if n_jobs is None else max(1, cores + 1 + int(n_jobs))


def check_abandoned() -> None:
    """Raise in a task of `thread_map` whose result is no longer wanted.

    Ctrl-C reaches the main thread alone, so a long task calls this now and then.
    """
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


def keep_alive(_share_left: float) -> None:
    """The core's listener where there is no progress to show."""
    check_abandoned()


def thread_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int, at_once: bool = False
) -> Generator[Result, None, None]:
    """Yield the results in order, using threads `at_once`, or once an item shows that they pay."""
    if at_once and min(resolve_n_jobs(n_threads), len(items)) > 1:
        yield from _map_in_pool(function, items, n_threads)
        return
    for done, item in enumerate(items, start=1):
        start = time.perf_counter()
        result = function(item)
        is_slow = time.perf_counter() - start > _SECONDS_WORTH_A_THREAD
        yield result
        if is_slow and min(resolve_n_jobs(n_threads), len(items) - done) > 1:
            yield from _map_in_pool(function, items[done:], n_threads)
            return


def blas_threads_for(n_rows: int, n_columns: int, n_threads: int) -> AbstractContextManager[None]:
    """Let BLAS use threads on a matrix of this shape only if they pay."""
    if n_rows * n_columns < _FEW_VALUES:
        return nullcontext()
    return blas_threads(n_threads if min(n_rows, n_columns) >= _SIDE_WORTH_BLAS_THREADS else 1)


@contextmanager
def blas_threads(limit: int) -> Iterator[None]:
    """Limit the BLAS libraries' threads.

    The setting belongs to the process, so among overlapping requests the lowest holds, and the last
    to end restores the original.
    """
    with _blas_lock:
        if not _blas_requests:
            _blas_defaults[:] = [library.num_threads for library in _blas_libraries()]
        _blas_requests.append(limit)
        _apply_blas_requests()
    try:
        yield
    finally:
        with _blas_lock:
            _blas_requests.remove(limit)
            _apply_blas_requests()


def _map_in_pool(
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Iterator[Result]:
    abandoned, config = threading.Event(), get_config()

    def start_worker() -> None:
        _worker.abandoned = abandoned
        set_config(**config)  # scikit-learn's configuration belongs to a thread

    pool = ThreadPoolExecutor(n_threads, initializer=start_worker)
    with blas_threads(1):
        try:
            yield from pool.map(function, items)
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


@cache
def _usable_cores(process_id: int) -> int:
    """Cached per process, because reading the cgroup's files takes longer than a small fit."""
    return int(joblib.cpu_count())


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _apply_blas_requests() -> None:
    for library, default in zip(_blas_libraries(), _blas_defaults, strict=True):
        library.set_num_threads(min([default, *_blas_requests]))
