"""Ties, codes and column-major input take paths of their own, and give the reference's results."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import DTYPES, assert_same_result, blobs, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.data.sparse_rows import SparseRows
from kmeanspp_fast._kernels.lloyd.yinyang import Yinyang
from kmeanspp_fast._kernels.search.sparse_search import SparseSearch
from kmeanspp_fast._kernels.search.tiled import TiledSearch
from kmeanspp_fast._ops.dispatch import arrange, choose_strategy


def coded(n, d, dtype, size, n_columns=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    X[:, :n_columns] += size * rng.uniform(-1, 1, (4, n_columns))[rng.integers(4, size=n)]
    return X.astype(dtype)


def one_hot(n, d, dtype, values=1):
    rng = np.random.default_rng(0)
    X = np.zeros((n, d), dtype)
    for _ in range(2):
        X[np.arange(n), rng.integers(d, size=n)] = rng.choice(np.atleast_1d(values), n)
    return X


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("size", "n_columns"), [(1e4, 1), (1e6, 8), (1e7, 3)])
def test_dominant_columns_are_packed_apart_and_labels_stay_exact(bits, dtype, size, n_columns):
    X = coded(900, 21, dtype, size, n_columns)
    centers = X[:60].copy()
    centers[-2:, 0] = 1e30, -1e18
    gaps = reference.squared_distances(centers, centers) + np.diag(np.full(60, np.inf))
    X[100:158] = ((centers + centers[gaps.argmin(axis=1)]) / 2)[:58]  # on the boundaries
    X[1:4, 0] = 1e30, 3e17, -1e12
    search, labels = TiledSearch(Data(X).rows(), centers, bits), np.empty(len(X), np.int32)
    search.assign(labels)
    assert search.n_dominant == n_columns
    np.testing.assert_array_equal(labels, reference.assign(X, centers))


def test_columns_that_are_merely_wide_are_not_packed_apart():
    X = blobs(3000, 10) * [1000, *[1] * 9]
    assert TiledSearch(Data(X).rows(), X[:20].copy(), 16).n_dominant == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("d", [5, 40])
def test_a_fit_beside_a_dominant_column(dtype, d):
    X = coded(4000, d, dtype, 1e6)
    assert isinstance(choose_strategy(Data(X), 70), Yinyang)
    result = kf.kmeans(X, 70, init=X[:70], max_iter=15, tol=0)
    expected = reference.lloyd(X, X[:70], max_iter=15, tol=0)
    np.testing.assert_array_equal(result.labels, expected.labels)


def test_a_missing_value_in_a_dominant_column_is_named():
    X = coded(2000, 12, "f8", 1e6)
    centers, X[1234, 0] = X[:50].copy(), np.nan
    with pytest.raises(ValueError, match="row 1234, column 0"):
        kf.assign(X, centers)


@given(problems(), st.booleans())
def test_an_exact_sparse_search_settles_ties_by_the_definition(problem, as_ones):
    X, centers, _ = problem
    if as_ones:
        X, centers = (X > 0).astype(X.dtype), (centers > 0).astype(X.dtype)
    csr = Data(scipy.sparse.csr_array(X)).matrix
    rows = SparseRows(*csr, False, X.dtype == np.float64, None, None, 1)
    labels = np.empty(len(X), np.int32)
    SparseSearch(rows, centers, exact=True).assign(labels)
    np.testing.assert_array_equal(labels, reference.assign(X, centers))


@pytest.mark.parametrize("dtype", [*DTYPES, bool])
@pytest.mark.parametrize("values", [1, [0.1, 0.3, -0.7]])
def test_rows_that_are_mostly_zeros_are_read_as_sparse(dtype, values):
    X = one_hot(3000, 150, dtype, values)
    arrange(data := Data(X), 40)
    assert data.is_sparse
    np.testing.assert_array_equal(data.take(), X)
    start = np.unique(X[:200], axis=0)[::4][:40].astype(data.dtype)
    np.testing.assert_array_equal(kf.assign(X, start), reference.assign(X, start))
    result = kf.kmeans(X, 40, init=lambda rows, k, random_state: rows[:k] + 0, max_iter=4)
    np.testing.assert_array_equal(result.labels, reference.assign(X, result.centers))


def test_rows_that_fill_up_further_down_stay_dense():
    X = one_hot(3000, 150, "f4")
    X[2900:] = 1
    arrange(data := Data(X), 40)
    assert not data.is_sparse


def test_a_fault_is_named_after_the_rows_were_made_sparse():
    table = pd.DataFrame(one_hot(3000, 150, "f8")).add_prefix("c")
    table.iloc[2000, 7] = np.nan
    with pytest.raises(ValueError, match="row 2000, column 'c7'"):
        kf.kmeans(table, 40)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i8"])
@pytest.mark.parametrize("shape", [(7, 40), (53, 16), (211, 77)])
def test_column_major_rows_are_read_as_they_are(dtype, shape):
    X = np.asfortranarray(np.random.default_rng(0).integers(200, size=shape).astype(dtype))
    np.testing.assert_array_equal(Data(X).take(), X)
    np.testing.assert_array_equal(Data(X[1:, ::-1]).take(), X[1:, ::-1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_fit_copies_column_major_rows_and_ends_the_same(metric):
    X = blobs(2000, 70, spread=8)
    arrange(data := Data(np.asfortranarray(X)), 5, is_fit=True)
    assert data.matrix[0].flags.c_contiguous
    assert data.memory_budget == 0
    options = {"random_state": 0, "metric": metric, "effort": "standard"}
    assert_same_result(kf.kmeans(np.asfortranarray(X), 5, **options), kf.kmeans(X, 5, **options))
