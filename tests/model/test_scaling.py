"""`scale=True` is a fit to the standardised rows, reported in the units of X."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from support import Sliced, assert_same_result, blobs, problems, same_partition, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._ops.moments import column_moments

FORMS = {
    "array": np.asarray,
    "table": pd.DataFrame,
    "sparse": scipy.sparse.csr_array,
    "file": Sliced,
    "dask": lambda X: da.from_array(X, (700, -1)),
}


@given(problems())
def test_moments_match_the_reference(problem):
    X, _, rng = problem
    weights = rng.integers(3, size=len(X)) + (np.arange(len(X)) == 0)
    some = np.flatnonzero(weights)
    means, deviations = reference.column_moments(X, weights)
    sparse = Data(scipy.sparse.csr_array(X), weights)
    for data in (Data(X, weights), sparse, sparse.subset(some)):
        found = column_moments(data)
        np.testing.assert_allclose(found.deviations, deviations, rtol=1e-6)
        assert (abs(found.means - means) <= 1e-9 * (deviations + abs(means))).all()


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("sparsity", [0, 9.5])
def test_a_scaled_fit_is_a_fit_to_the_scaled_rows(form, sparsity, monkeypatch):
    small_slabs(monkeypatch, 1 << 16)
    X = blobs(2000, 20)
    X = (np.maximum(X - sparsity, 0) if sparsity else X + 1e3) * np.geomspace(1e-3, 1e5, 20)
    X[:, 3] = 7.0
    weights = np.arange(2000) % 4
    means, deviations = reference.column_moments(X, weights)
    scales = np.where(deviations > 0, deviations, 1)
    start = kf.kmeans(X, 6, scale=True, max_iter=1, random_state=0).centers
    expected = reference.lloyd(
        (X - means) / scales, (start - means) / scales, tol=0, sample_weight=weights
    )
    result = kf.kmeans(form(X), 6, init=start, scale=True, tol=0, sample_weight=weights)
    np.testing.assert_array_equal(np.asarray(result.labels), expected.labels)
    np.testing.assert_allclose((result.centers - means) / scales, expected.centers, atol=1e-8)
    assert result.inertia == pytest.approx(expected.inertia)
    labels, distances = map(np.asarray, result.predict(form(X), return_distances=True))
    np.testing.assert_array_equal(labels, expected.labels)
    np.testing.assert_array_equal(result.predict(X[:3]), expected.labels[:3])
    assert weights @ distances == pytest.approx(result.inertia)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_units_of_the_columns_do_not_matter(dtype):
    X = blobs(5000, dtype=dtype)
    units = (2.0 ** np.arange(-20, 30, 10)).astype(dtype)
    plain, other = (kf.kmeans(rows, 6, scale=True, random_state=0) for rows in (X, X * units))
    np.testing.assert_array_equal(plain.labels, other.labels)
    np.testing.assert_allclose(plain.centers * units, other.centers, rtol=1e-6)
    assert_same_result(plain, kf.kmeans(X, 6, scale=True, random_state=0, n_threads=3))


def test_choosing_k_sees_past_a_column_of_large_numbers():
    rng, groups = np.random.default_rng(0), np.arange(900) % 3
    X = np.hstack([12 * np.eye(3)[groups], np.zeros((900, 1))]) + rng.standard_normal((900, 4))
    X[:, 3] = 1e4 * (X[:, 3] + 12 * (groups == 0))
    assert same_partition(kf.choose_k(X, scale=True, random_state=0).best.labels, groups)
    assert same_partition(kf.xmeans(X, 10, scale=True, random_state=0).labels, groups)


def test_wide_sparse_rows_from_given_centers():
    X = scipy.sparse.random_array((300, 100_000), density=1e-4, format="csr", rng=0)
    result = kf.kmeans(X, 4, init=X[:4].toarray(), scale=True)
    labels, distances = result.predict(X, return_distances=True)
    np.testing.assert_array_equal(labels, result.labels)
    assert distances.sum() == pytest.approx(result.inertia)
    np.testing.assert_allclose(result.centers[0], X[labels == 0].mean(axis=0), atol=1e-12)


def test_x_is_not_copied():
    X = blobs(100_000, 100, spread=0.1)
    tracemalloc.start()
    kf.kmeans(X, 6, scale=True, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_cosine_is_refused_by_name():
    with pytest.raises(ValueError, match="scale=True does not combine with metric='cosine'"):
        kf.kmeans(blobs(), 3, scale=True, metric="cosine")
