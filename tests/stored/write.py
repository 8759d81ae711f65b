"""Stores the cases with the installed release: in tests/, `python -m stored.write NAME`.

NAME.cases holds each pickle beside what its release read from it, and NAME.joblib some models.
"""

import gzip
import io
import pickle
import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import Pipeline
from stored import cases

import pyfastsub as fs

BY_JOBLIB = ("splines", "wide", "ols", "pls")


class Portable(pickle.Pickler):
    """Stores other libraries' objects as calls of their constructors, which any version opens."""

    def reducer_override(self, item):
        if isinstance(item, pd.DataFrame):
            return pd.DataFrame, (item.to_dict("list"), item.index)
        if isinstance(item, pd.Index):
            return pd.Index, (item.tolist(), None, False, item.name)
        if isinstance(item, pd.Timestamp):
            return pd.Timestamp, (str(item),)
        if isinstance(item, KFold | GroupKFold):
            return type(item), (item.n_splits,)
        return (Pipeline, (item.steps,)) if isinstance(item, Pipeline) else NotImplemented


def record(item, source, protocol):
    training, new = cases.data(source)
    Portable(file := io.BytesIO(), protocol).dump(item)
    entry = {"pickle": file.getvalue(), "data": source, "seen": cases.observe(item, new)}
    if hasattr(item, "fit"):
        refitted = clone(item).fit(*training)
        entry |= {"repr": repr(item), "refitted": refitted.predict(new).tolist()}
    return entry


if __name__ == "__main__":
    stem = Path(__file__).parent / sys.argv[1]
    is_first_release = fs.OLS.__module__ != "pyfastsub"
    more = cases.with_ignored_settings() if is_first_release else cases.since_format_2()
    items = cases.stored(*more.items())
    # Protocol 5 names a module that NumPy 1 lacks.
    entries = {name: record(*items[name], place % 5) for place, name in enumerate(items)}
    Path(f"{stem}.cases").write_bytes(gzip.compress(pickle.dumps(entries, 4), mtime=0))
    joblib.dump({name: items[name][0] for name in BY_JOBLIB}, f"{stem}.joblib", protocol=4)
