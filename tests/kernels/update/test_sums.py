"""Sums kept up to date equal sums made afresh, in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from support import DTYPES

from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._ops.dispatch import make_search, make_sums


def exact_mean(X, weights):
    weights = [Fraction(w) for w in weights.tolist()]
    return [
        float(sum(w * Fraction(x) for w, x in zip(weights, column, strict=True)) / sum(weights))
        for column in X.T.tolist()
    ]


def centers_after(X, weights, labellings, k, sparse):
    if sparse:
        X = scipy.sparse.csr_array(np.hstack([X, np.zeros((len(X), 200), X.dtype)]))
    data = Data(X, weights)
    search = make_search(data, centers := np.zeros((k, data.d), data.dtype))
    sums = make_sums(search)
    for labels in labellings:
        search.reload()
        sums.follow(labels.astype(np.int32))
        sums.move_centers()
    return centers[:, :-200] if sparse else centers


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
class TestSums:
    def test_no_drift(self, dtype, weighted, sparse):
        rng = np.random.default_rng(0)
        X = (rng.standard_normal((300, 11)) * 10 ** rng.uniform(-6, 6, 11)).astype(dtype)
        weights = 10 ** rng.uniform(-3, 3, 300) if weighted else np.ones(300)
        labellings = rng.integers(3, size=(200, 300))
        centers = centers_after(X, weights, labellings, 3, sparse)
        for c, center in enumerate(centers):
            own = labellings[-1] == c
            np.testing.assert_array_equal(center, np.array(exact_mean(X[own], weights[own]), dtype))

    @pytest.mark.parametrize("giants", [[1e9], [1e37, -3e36, 7e20], [1e37, -1e37, 1e19]])
    def test_giants_leave_no_trace(self, dtype, weighted, sparse, giants):
        rng = np.random.default_rng(0)
        X = (rng.standard_normal((100, 2)) * [1e6, 1e-6]).astype(dtype)
        X[: len(giants)] = np.array(giants)[:, None]
        weights = rng.random(100) if weighted else np.ones(100)
        apart = np.arange(100) < len(giants)
        centers = centers_after(X, weights, [np.zeros(100), apart], 2, sparse)
        expected = exact_mean(X[~apart], weights[~apart])
        np.testing.assert_allclose(centers[0], expected, rtol=2 * np.finfo(dtype).eps)

    def test_the_mean_of_equal_rows_is_that_row(self, dtype, weighted, sparse):
        rng = np.random.default_rng(0)
        values = rng.standard_normal((5, 9)).astype(dtype)
        labels = rng.integers(5, size=1000)
        weights = rng.random(1000) if weighted else None
        centers = centers_after(values[labels], weights, [labels[::-1], labels], 5, sparse)
        np.testing.assert_array_equal(centers, values)


def test_a_huge_weight_leaves_no_trace():
    X = np.array([[0.0], [0.1], [0.7], [0.4]])
    weights = np.array([1e60, 1e25, 0.3, 0.7])
    labellings = np.array([[0, 0, 0, 0], [1, 1, 0, 0]])
    assert centers_after(X, weights, labellings, 2, False)[0] == exact_mean(X[2:], weights[2:])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("n", "k"), [(9001, 70), (70_000, 3)])
def test_threads_that_share_a_part_give_the_same_bits(n, k, sparse):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 30)) * (rng.random((n, 30)) < 0.1)
    labellings = rng.integers(k, size=(4, n), dtype=np.int32)
    labellings[2:, 50:] = labellings[1, 50:]

    def run(n_threads):
        data = Data(scipy.sparse.csr_array(X) if sparse else X)
        data.n_threads = n_threads
        search = make_search(data, centers := np.zeros((k, 30)))
        sums = make_sums(search)
        for labels in labellings:
            search.reload()
            sums.follow(labels)
            sums.move_centers()
        return centers.tolist(), sums.costs()

    assert run(1) == run(3) == run(70)
