"""A factor of many levels is one term, and costs about what a fit of it does."""

import subprocess
import sys

import pytest

JOB = """
import numpy as np, pandas as pd, pyfastsub as fs

def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(6000, 5)), columns=list("abcde"))
X["firm"] = pd.Categorical(np.arange(6000) % 600)
y = X.a + 3 * rng.normal(size=600)[X.firm.cat.codes] + rng.normal(size=6000)
before = peak()
fs.OLS().fit(X, y)
for_ols = peak() - before
assert fs.BestSubset("bic").fit(X, y).selected_ == ["a", "firm"]
assert fs.ModelAverage().fit(X, y).inclusion_["firm"] > 0.99
assert fs.r2_shares(X, y).idxmax() == "firm"
print((peak() - before) / for_ols)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_searches_need_a_few_times_the_memory_of_ols():
    ratio = subprocess.run([sys.executable, "-c", JOB], capture_output=True, check=True).stdout
    assert float(ratio) < 5
