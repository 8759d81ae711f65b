import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyfastsub._data.qr_summary import QRSummary

# Rows, wide data, the core's QR, cross-products, and cross-products of thin parts.
SHAPES = [(1, 3), (6, 20), (300, 7), (700, 50), (900, 90), (110, 90), (12, 600)]


def draw(n, p, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, p + 1)) + rng.uniform(-3, 3, p + 1), rng.uniform(0.1, 3, n)


def in_parts(rows, weights=None, n_parts=1, centred=True):
    indices = np.array_split(np.arange(len(rows)), min(n_parts, len(rows)))
    return QRSummary.merge(
        [
            QRSummary.from_rows(rows[i], weights if weights is None else weights[i], centred)
            for i in indices
        ]
    )


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("n_parts", [1, 3, 17])
@pytest.mark.parametrize("shape", SHAPES)
def test_holds_the_cross_products(shape, n_parts, centred, instruction_set):
    rows, weights = draw(*shape)
    factor = in_parts(rows, weights, n_parts, centred)
    mean = centred * np.average(rows, axis=0, weights=weights)
    root = factor.root * factor.norm
    assert_allclose(factor.mean, mean, atol=1e-13)
    assert_allclose(root.T @ root, (rows - mean).T * weights @ (rows - mean), atol=1e-10)
    assert_allclose(np.linalg.norm(factor.root, axis=0), factor.norm > 0, atol=1e-13)
    assert factor.n_rows == shape[0]
    if shape[0] > shape[1]:
        assert factor.is_triangular
        assert not np.tril(factor.root, -1).any()


@pytest.mark.parametrize("shape", SHAPES)
def test_constant_columns_are_exactly_zero(shape):
    rows, weights = draw(*shape)
    rows[:, 1] = 0.1
    factor = in_parts(rows, weights, 3)
    assert (factor.norm[1], factor.mean[1]) == (0, 0.1)
    assert not factor.root[:, 1].any()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_parts", [1, 7, 300])
@pytest.mark.parametrize("shape", SHAPES[1:])
def test_rounding_is_no_variation_however_the_rows_are_divided(shape, n_parts, dtype):
    rows, weights = draw(*shape)
    wobble = np.arange(len(rows)) % 3
    rows[:, 1] = dtype(0.1) + wobble.astype(dtype) * np.spacing(dtype(0.1))
    factor = in_parts(rows, weights, n_parts)
    rows[:, 1] = 0.1
    expected = in_parts(rows, weights)
    assert factor.norm[1] == 0
    assert_allclose(factor.root.T @ factor.root, expected.gram, atol=1e-13)


@pytest.mark.parametrize("n_parts", [1, 50])
@pytest.mark.parametrize(
    "column",
    [
        1e7 + np.arange(100) % 2,
        1e9 + np.arange(100) % 3,
        1e6 + np.arange(100) % 2 / 4 * 1.1,
        1e5 + (np.arange(100) == 0) / 8,
        1.7e15 + np.arange(100),
        1 + np.arange(100) * 1e-14,
    ],
)
def test_a_little_variation_about_a_large_mean_is_kept(column, n_parts):
    factor = in_parts(np.c_[column, column], n_parts=n_parts)
    assert_allclose(factor.norm, np.std(column - column[1]) * 10, rtol=1e-12)


def test_large_means_merge_without_loss():
    rows = draw(200, 3)[0] + 1e9
    exact = np.array([[Fraction(value) for value in row] for row in rows])
    centred = (exact - exact.mean(axis=0)).astype(float)
    factor = in_parts(rows, n_parts=7)
    assert_allclose(factor.norm, np.linalg.norm(centred, axis=0), rtol=1e-14)
    assert_allclose(factor.gram, np.corrcoef(centred.T), atol=1e-14)


@pytest.mark.parametrize("shape", [(300, 7), (700, 50)])
def test_extreme_scales_change_the_norms_alone(shape):
    rows, _ = draw(*shape)
    scales = np.logspace(-200, 200, rows.shape[1])
    plain, scaled = in_parts(rows, n_parts=3), in_parts(rows * scales, n_parts=3)
    assert_allclose(scaled.norm, plain.norm * scales, rtol=1e-13)
    assert_allclose(scaled.root, plain.root, atol=1e-13)


@pytest.mark.parametrize("p", [5, 50, 90])
@pytest.mark.parametrize("noise", [1e-1, 1e-3, 1e-8])
def test_near_perfect_fits_keep_their_rss(p, noise):
    rows, _ = draw(600, p)
    centred = rows - rows.mean(axis=0)
    rss = noise**2 * np.linalg.lstsq(centred[:, :-1], centred[:, -1], rcond=None)[1][0]
    rows[:, -1] = rows[:, :-1].sum(axis=1) + noise * rows[:, -1]
    factor = in_parts(rows, n_parts=4)
    assert_allclose(factor.root[-1, -1] ** 2 * factor.tss, rss, rtol=1e-13 / noise)


@pytest.mark.parametrize("shape", [(6, 20), (300, 7)])
def test_take_equals_the_factor_of_those_columns(shape):
    rows, weights = draw(*shape)
    taken = in_parts(rows, weights).take([4, 1])
    direct = in_parts(rows[:, [4, 1, -1]], weights)
    assert_allclose(taken.root, direct.root, atol=1e-13)
    assert_allclose(taken.mean, direct.mean)


@pytest.mark.parametrize("centred", [True, False])
def test_errors_equal_those_of_the_predictions(centred):
    rows, weights = draw(60, 5)
    train, test = (in_parts(rows[i], weights[i], 1, centred) for i in np.s_[:40, 40:])
    scaled = np.random.default_rng(1).standard_normal((4, 5))
    coef, intercept = train.unscale(scaled.copy())
    squares = (rows[:, :-1] @ coef.T + intercept - rows[:, -1:]) ** 2
    assert_allclose(train.rss(scaled), weights[:40] @ squares[:40])
    assert_allclose(train.held_out_mse(scaled, test), np.average(squares[40:], 0, weights[40:]))


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_refuses_values_that_are_not_finite(value, row, centred):
    rows, _ = draw(10, 3)
    rows[row, 2] = value
    with pytest.raises(FloatingPointError):
        QRSummary.from_rows(rows, None, centred)


def test_pickles_without_its_cache():
    factor = in_parts(*draw(700, 50))
    restored = pickle.loads(pickle.dumps(factor))
    assert "gram" not in vars(restored)
    assert_allclose(restored.gram, factor.gram, atol=1e-14)
