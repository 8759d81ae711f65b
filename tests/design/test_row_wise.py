"""An expression is refused at fit, or else a row's columns do not depend on the other rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

ROW_WISE = [
    "np.clip(x, 1, 3)",
    "x.apply(np.exp)",
    "np.interp(x, [0, 5], [1, 0])",
    "pd.cut(x, [-99, 2, 999])",
    "g.str.upper()",
    "g.map({'a': 1, 'b': 5, 'c': 2})",
    "size > 'small'",
    "size.cat.codes",
    "np.select([x < 1, x < 3], [x, 2], 7)",
    "np.column_stack([x, x**2]) @ [1, 2]",
    "poly(x, 2)[:, 1]",
    "scale(x).apply(np.tanh)",
    "bs(x, knots=[x.median()])",
    "relevel(g, 'b')",
]
ACROSS_ROWS = [
    *(f"x - x.{name}()" for name in ("max", "min", "mean", "median", "std", "nunique")),
    *(f"x.{name}()" for name in ("rank", "cumsum", "cummax", "duplicated", "sort_values")),
    "x.shift(fill_value=0)",
    "x / len(x)",
    "x / max(x)",
    "x[::-1]",
    "x + x.index",
    "x + np.arange(80)",
    "x.clip(upper=x.quantile(0.99))",
    "np.where(x > x.mean() + 3 * x.std(), 0, x)",
    "np.minimum(x, x.min() + 50)",
    "x.isin(x + 1)",
    "x.groupby(g).transform('mean')",
    "g.map(g.value_counts())",
    "pd.qcut(x, 2)",
    "pd.cut(x, 3)",
    "pd.cut(x, 3, labels=False)",
    "g.astype('category').cat.codes",
    "pd.factorize(g)[0]",
    "C(g).codes",
    "scale(x - x.max())",
]
ORDERS = {
    "periodic": np.tile([4.0, 1, 3, 0, 2], 16),
    "sorted": np.repeat([0.0, 1, 2, 3, 4], 16),
    "one-odd-row": np.r_[np.tile([1.0, 2, 3], 26), 9, 0][::-1],
}


def table(x):
    kind = np.array(list("abc"))[np.abs(x).astype(int) % 3]
    size = pd.Categorical.from_codes((x > 1) * 1, ["small", "large"], ordered=True)
    return pd.DataFrame({"x": x, "g": kind, "size": size})


@pytest.mark.filterwarnings("ignore::pyfastsub.UnseenLevelWarning")
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("code", ROW_WISE + ACROSS_ROWS)
def test_a_row_is_coded_alike_in_any_company(code, order, read):
    X, refusal = table(ORDERS[order]), None
    try:
        design, block = read(X, np.arange(80), formula=f"I({code})")
    except ValueError as error:
        refusal = str(error)
    if refusal:
        assert code in ACROSS_ROWS
        assert "depends on the other rows" in refusal
        return
    batch = pd.concat([X, table(np.array([-7.0, 2.5, 100]))], ignore_index=True)
    together = design.matrix(batch)
    assert_allclose(together[:80], block[:, :-1], atol=1e-12)
    for rows in [[0], [82], [81, 3, 80], np.flatnonzero(batch.x > 1), []]:
        some = batch.iloc[rows].astype({"size": str}).astype({"size": "category"})
        assert_allclose(design.matrix(some), together[rows], atol=1e-12)
