"""Long searches: Ctrl-C, progress, threads and forks, and executors whose workers may die."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import psutil
import pytest
from cases import correlated
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from pyfastsub import PLS, BestSubset, Lasso, ModelAverage, r2_shares
from pyfastsub._runtime import executors

SPAWN = multiprocessing.get_context("spawn")


def problem(n=66, p=58):
    return correlated(np.random.default_rng(0), n, p)


ENDLESS = {
    "bound": lambda **options: BestSubset(all_sizes=True, **options).fit(*problem(160, 150)),
    "exhaustive": lambda **options: BestSubset(method="exhaustive", **options).fit(*problem(p=44)),
    "wide": lambda **options: BestSubset(max_size=5, time_limit=None, **options).fit(
        *problem(60, 600)
    ),
    "average": lambda **options: ModelAverage(time_limit=None, **options).fit(*problem(p=39)),
    "sample": lambda **options: ModelAverage("aic", **options).fit(*problem(400, 300)),
}


def after(seconds, function, *arguments):
    timer = threading.Timer(seconds, function, arguments)
    timer.start()
    return timer


def interrupt(fit, seconds):
    timer = after(seconds, os.kill, os.getpid(), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        fit()
    timer.join()


def thread_ids():
    time.sleep(0.05)  # A joined thread leaves the system's list a moment later.
    return {thread.id for thread in psutil.Process().threads()}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_leaves_no_thread(name):
    ENDLESS["bound"](max_size=2)  # so that any threads of BLAS exist already
    before = thread_ids()
    interrupt(lambda: ENDLESS[name](n_jobs=3), 0.3)
    assert thread_ids() <= before


def test_progress_rises(capsys):
    BestSubset(method="exhaustive", progress=True, n_jobs=1).fit(*problem(p=31))
    shown = [
        int(line.split("%")[0][-3:]) for line in capsys.readouterr().err.split("Searching:")[1:]
    ]
    assert len(set(shown)) > 1
    assert shown == sorted(shown)


def selected(_=None):
    return BestSubset(n_jobs=2).fit(*problem(60, 45)).path_.terms.tolist()


def test_fits_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(selected, range(8))) == [selected()] * 8


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_after_a_fork():
    expected = selected()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(selected).get(60) == expected


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer keeps freed memory")
def test_a_thousand_fits_leak_nothing():
    X, y = problem(60, 16)
    models = [
        BestSubset(n_best=2),
        BestSubset(method="exhaustive"),
        ModelAverage(),
        Lasso(0.1),
        PLS(3),
    ]

    def memory_after(n_rounds):
        for model in models * n_rounds:
            model.fit(X, y)
        gc.collect()
        return psutil.Process().memory_info().rss, len(gc.get_objects()), sys.getrefcount(X)

    # The allocator grows now and then, but a leak would grow in every batch.
    bytes_, objects, references = np.diff([memory_after(50) for _ in range(5)], axis=0).min(axis=0)
    assert bytes_ < 20_000
    assert objects < 20
    assert references == 0


@pytest.fixture
def short_tasks(monkeypatch):
    """Cuts even a quick search into many tasks."""
    for name in ("_SHORTEST_TASK", "_USUAL_TASK", "_SECONDS_PER_TASK"):
        monkeypatch.setattr(executors, name, 0.002)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["threads", "dask"])
def executor(request):
    with ThreadPoolExecutor(2) as pool:
        yield pool if request.param == "threads" else request.getfixturevalue("client")


def assert_idle(client):
    assert not any(client.processing().values())


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"n_best": 2}, (66, 54)),
        ({"criterion": "aic", "all_sizes": False}, (66, 54)),
        ({"method": "exhaustive"}, (66, 28)),
        ({"max_size": 4}, (30, 150)),
        ({"criterion": "cv", "cv": 3}, (66, 30)),
    ],
)
def test_an_executor_gives_one_machines_answer(options, shape, executor, short_tasks):
    spread = BestSubset(executor=executor, **options).fit(*problem(*shape))
    assert spread.path_.equals(BestSubset(**options).fit(*problem(*shape)).path_)
    assert spread.optimal_


def test_an_executor_gives_one_machines_sums(executor, short_tasks):
    X, y = problem(p=26)
    assert_allclose(r2_shares(X, y, executor=executor), r2_shares(X, y), atol=1e-11)
    assert_allclose(ModelAverage(executor=executor).fit(X, y).coef_, ModelAverage().fit(X, y).coef_)


def test_clones_share_the_executor_and_pickles_drop_it(client):
    model = BestSubset(executor=client).fit(*problem(p=8))
    assert clone(model).executor is client
    assert pickle.loads(pickle.dumps(model)).selected_ == model.selected_


def test_time_limit_and_ctrl_c_leave_no_task(client):
    with pytest.warns(ConvergenceWarning):
        assert not ENDLESS["bound"](executor=client, time_limit=1).optimal_
    assert_idle(client)
    interrupt(lambda: ENDLESS["exhaustive"](executor=client), 1)
    assert_idle(client)


def test_a_broken_pool_raises():
    with ProcessPoolExecutor(1, SPAWN) as pool:
        timer = after(0.5, os.kill, pool.submit(os.getpid).result(), signal.SIGKILL)
        with pytest.raises(BrokenProcessPool):
            ENDLESS["exhaustive"](executor=pool)
        timer.join()


def test_a_killed_worker_loses_nothing_and_counts_nothing_twice(client, monkeypatch):
    X, y = problem(p=30)
    victim = min(client.run(os.getpid).values())
    deal, calls = executors.Dealer.deal, []

    def deal_and_kill(dealer, n_running):
        calls.append(n_running)
        if n_running >= 3 and max(calls[:-1], default=0) < 3:
            os.kill(victim, signal.SIGKILL)
        return deal(dealer, n_running)

    monkeypatch.setattr(executors.Dealer, "deal", deal_and_kill)
    shares = r2_shares(X, y, executor=client)
    assert victim not in client.run(os.getpid).values()
    assert_allclose(shares, r2_shares(X, y), atol=1e-11)
