"""Every search gives the reference's labels."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import DTYPES, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.data.sparse_rows import SparseRows
from kmeanspp_fast._kernels.search.direct import DirectSearch
from kmeanspp_fast._kernels.search.nearest import Search
from kmeanspp_fast._kernels.search.small import SmallSearch, assign_if_small
from kmeanspp_fast._kernels.search.sparse_search import SparseSearch
from kmeanspp_fast._kernels.search.tiled import TiledSearch
from kmeanspp_fast._ops.dispatch import search_bits
from kmeanspp_fast._ops.passes import all_distances

SEARCHES = {
    "plain": Search,
    "small": SmallSearch,
    "direct": DirectSearch,
    "adaptive": lambda rows, centers: TiledSearch(rows, centers, 8, adaptive=True),
    "as dispatched": lambda rows, centers: TiledSearch(
        rows, centers, search_bits(rows.n, *centers.shape), adaptive=True
    ),
    "floats": lambda rows, centers: TiledSearch(rows, centers, 32),
    "shorts": lambda rows, centers: TiledSearch(rows, centers, 16),
    "bytes": lambda rows, centers: TiledSearch(rows, centers, 8),
}


def labels_of(search, n):
    labels = np.empty(n, np.int32)
    search.assign(labels)
    assert search.finite
    return labels


def sparse_search(X, centers):
    csr = Data(scipy.sparse.csr_array(X)).matrix
    return SparseSearch(SparseRows(*csr, False, X.dtype == np.float64, None, None, 1), centers)


@given(problems())
def test_labels_and_distances(problem):
    X, centers, _ = problem
    expected, expected_distances = reference.nearest(X, centers)
    for name, make in SEARCHES.items():
        search = make(Data(X).rows(), centers)
        np.testing.assert_array_equal(labels_of(search, len(X)), expected, name)
    distances = np.empty(len(X))
    assert search.inertia(expected, distances) == pytest.approx(expected_distances.sum(), 1e-12, 0)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-13)


@pytest.mark.parametrize("n", [20, 1000, 20_000])
def test_a_center_too_far_to_measure_just_loses(n):
    X = np.random.default_rng(0).random((n, 4))
    centers = X[:3].copy()
    centers[2, 3] = 1e200
    np.testing.assert_array_equal(kf.assign(X, centers), reference.assign(X, centers[:2]))
    centers[2, 3] = np.nan
    with pytest.raises(ValueError, match="centers"):
        kf.assign(X, centers)


@given(problems(20, 12), st.integers(1, 40))
def test_small_arrays_skip_the_set_up(problem, n):
    X, centers, rng = problem
    X = X[: 2 * n : 2].copy()[::-1]
    np.testing.assert_array_equal(assign_if_small(X, centers), reference.assign(X, centers))
    X[rng.integers(len(X)), rng.integers(X.shape[1])] = rng.choice([np.nan, np.inf])
    assert assign_if_small(X, centers) is None


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("d", [1, 2, 7, 33, 250, 300])
def test_rows_on_the_boundary(name, dtype, d):
    """Midpoints of two centres, nudged by a few units of rounding, test every margin."""
    if name == "small" and d > 256:
        pytest.skip("too wide for this search")
    rng = np.random.default_rng(d)
    centers = (5 + rng.standard_normal((37, d))).astype(dtype)
    gaps = reference.squared_distances(centers, centers) + np.diag(np.full(37, np.inf))
    X = np.tile((centers + centers[gaps.argmin(axis=1)]) / 2, (20, 1))
    X += rng.integers(-2, 3, X.shape).astype(dtype) * np.spacing(X)
    labels = labels_of(SEARCHES[name](Data(X).rows(), centers), len(X))
    np.testing.assert_array_equal(labels, reference.assign(X, centers))


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1e-161, 1e-150, 1e140])
def test_the_ends_of_float64(name, scale):
    """Where squares underflow, the definition makes ties, and the filters must agree with it."""
    X = scale * np.random.default_rng(0).standard_normal((300, 9))
    labels = labels_of(SEARCHES[name](Data(X).rows(), X[:40].copy()), len(X))
    np.testing.assert_array_equal(labels, reference.assign(X, X[:40]))


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_are_noticed_anywhere(name, dtype, value):
    clean = np.random.default_rng(0).standard_normal((101, 19)).astype(dtype)
    for row, column in [(0, 0), (50, 7), (100, 18)]:
        X = clean.copy()
        X[row, column] = value
        for rows, centers in [(X, clean[:9]), (clean, X)]:
            search = SEARCHES[name](Data(rows).rows(), centers)
            search.assign(np.empty(len(rows), np.int32))
            assert not search.finite


@given(problems())
def test_sparse_labels_are_nearest_to_within_1e_12(problem):
    X, centers, _ = problem
    distances = reference.squared_distances(X, centers)
    search = sparse_search(X, centers)
    labels = labels_of(search, len(X))
    chosen = distances[np.arange(len(X)), labels]
    np.testing.assert_allclose(chosen, distances.min(axis=1), rtol=1e-12)
    measured = np.empty(len(X))
    search.inertia(labels, measured)
    np.testing.assert_allclose(measured, chosen, rtol=1e-12)


@given(problems())
def test_all_distances(problem):
    X, centers, _ = problem
    with np.errstate(over="ignore"):  # float32 cannot hold the distance across its own range
        expected = np.sqrt(reference.squared_distances(X, centers)).astype(X.dtype)
    options = {"rtol": 2e-6, "atol": 2e-45} if X.dtype == np.float32 else {"rtol": 1e-12}
    np.testing.assert_allclose(all_distances(Data(X), centers), expected, **options)
    sparse = np.empty(expected.shape, X.dtype)
    sparse_search(X, centers).transform(sparse)
    np.testing.assert_allclose(sparse, expected, **options)


def test_float32_at_both_ends_of_its_range():
    largest = np.finfo(np.float32).max
    X = np.float32([[-largest]] * 40_000 + [[0]])
    assert kf.assign(X, np.float32([[-largest], [largest / 2]]))[-2:].tolist() == [0, 1]


@pytest.mark.parametrize("dtype", ["f2", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@given(seed=st.integers(0, 2**32))
def test_values_at_the_limits_of_each_dtype(dtype, seed):
    rng = np.random.default_rng(seed)
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    values = np.array([limits.min, limits.max, limits.max // 2, 0, 1], dtype)
    n, k, d = rng.integers(1, [1500, 40, 12])
    X = rng.choice(values, (n + k, d), p=rng.dirichlet([0.3] * 5))
    np.testing.assert_array_equal(kf.assign(X[k:], X[:k]), reference.assign(X[k:], X[:k]))


@pytest.mark.parametrize("n", [3, 10])
def test_sparse_rows_with_two_huge_columns(n):
    X = np.zeros((n, 100))
    X[:, :2] = 1.7e18, 1.6e18
    centers = X[:2].copy()
    centers[0, 50] = 1
    assert kf.assign(scipy.sparse.csr_array(X), centers).tolist() == [1] * n
    distances = kf.assign(scipy.sparse.csr_array(X), centers[:1], return_distances=True)[1]
    assert distances.tolist() == [1] * n
