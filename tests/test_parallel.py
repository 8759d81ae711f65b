import threading
import time

import pytest
from threadpoolctl import threadpool_info

from pyfastsub._runtime.threads import blas_threads, check_abandoned, resolve_n_jobs, thread_map


def blas_settings():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_omp_num_threads_limits_the_default_alone(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [resolve_n_jobs(n_jobs) for n_jobs in (None, -1, -9, 3)] == [1, 1, 1, 3]


def test_slow_items_run_in_order_in_threads_that_start_no_more():
    def task(item):
        time.sleep(0.005)
        return item, resolve_n_jobs(4)

    assert list(thread_map(task, range(4), 2)) == [(0, 4), (1, 1), (2, 1), (3, 1)]


def test_a_failure_stops_the_other_tasks():
    def task(item):
        time.sleep(0.005)
        if item == 1:
            raise KeyError(item)
        while item:
            check_abandoned()

    threads = threading.active_count()
    with pytest.raises(KeyError):
        list(thread_map(task, range(5), 2))
    assert threading.active_count() == threads


def test_overlapping_blas_limits_are_undone_in_any_order():
    before = blas_settings()
    first, second = blas_threads(1), blas_threads(8)
    first.__enter__()
    second.__enter__()
    assert blas_settings() != before or max(before) == 1
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert blas_settings() == before
