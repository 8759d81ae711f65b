import threading
import time

import pytest
from sklearn import config_context, get_config
from threadpoolctl import threadpool_info, threadpool_limits

from pyfastsub._runtime import threads
from pyfastsub._runtime.threads import blas_threads, check_abandoned, resolve_n_jobs, thread_map


def blas_settings():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    """A limit shows only if it is below the setting that it finds."""
    with threadpool_limits(3, "blas"):
        if blas_settings() != {3}:
            pytest.skip("The threads of this BLAS cannot be set.")
        yield


def test_negative_n_jobs_counts_back_from_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_usable_cores", lambda _: 8)
    assert [resolve_n_jobs(n_jobs) for n_jobs in (None, -1, -2, -9, 3)] == [8, 8, 7, 1, 3]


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

    before = threading.active_count()
    with pytest.raises(KeyError):
        list(thread_map(task, range(5), 2))
    assert threading.active_count() == before


def test_tasks_have_the_callers_configuration():
    with config_context(transform_output="pandas"):
        seen = thread_map(lambda _: get_config()["transform_output"], range(2), 2, at_once=True)
        assert list(seen) == ["pandas", "pandas"]


@pytest.mark.usefixtures("three_blas_threads")
def test_tasks_start_no_blas_threads():
    assert list(thread_map(lambda _: blas_settings(), range(2), 2, at_once=True)) == [{1}, {1}]
    assert blas_settings() == {3}


@pytest.mark.usefixtures("three_blas_threads")
@pytest.mark.parametrize(("first", "second"), [(1, 2), (2, 1), (1, 8)])
def test_overlapping_blas_limits_are_undone_in_any_order(first, second):
    limits = blas_threads(first), blas_threads(second)
    limits[0].__enter__()
    limits[1].__enter__()
    seen = [blas_settings()]
    for limit in limits:
        limit.__exit__(None, None, None)
        seen.append(blas_settings())
    assert seen == [{1}, {min(second, 3)}, {3}]
