"""The cosine metric is the Euclidean one on rows, and centres, of unit length."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import assume, given
from support import DTYPES, assert_same_result, blobs, problems, unit_rows

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._data.metrics import COSINE
from kmeanspp_fast._kernels.update.ward import WardMerger
from kmeanspp_fast._refine.lloyd import Lloyd

FORMS = [np.asfortranarray, pd.DataFrame, scipy.sparse.csr_array]


def words(n=900, d=200, dtype=np.float64):
    rng = np.random.default_rng(0)
    X = rng.random((n, d)) * (rng.random((n, d)) < 0.05)
    X[np.arange(n), rng.integers(6, size=n)] += 2
    return (X * rng.uniform(0.1, 50, (n, 1))).astype(dtype)


@given(problems())
def test_rows_are_read_with_unit_length_and_only_once(problem):
    X, _, _ = problem
    assume(X.any(axis=1).all())
    rows = Data(X, metric=COSINE).take()
    exact = X / np.abs(X).max(axis=1, keepdims=True).astype(np.float64)
    eps = np.finfo(X.dtype).eps
    np.testing.assert_allclose(rows, unit_rows(exact), rtol=16 * eps, atol=1e-37)
    np.testing.assert_array_equal(Data(rows, metric=COSINE).take(), rows)
    np.testing.assert_array_equal(Data(X, metric=COSINE).take(np.array([len(X) - 1])), rows[-1:])


@given(problems())
def test_fits_label_exactly_and_keep_unit_centers(problem):
    X, start, _ = problem
    assume(X.any(axis=1).all())
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        result = kf.kmeans(X, min(len(start), len(X)), metric="cosine", max_iter=8, random_state=0)
    labels, distances = reference.nearest(Data(X, metric=COSINE).take(), result.centers)
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_array_equal(kf.assign(X, result.centers, metric="cosine"), labels)
    np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), 1, rtol=1e-6)
    assert result.inertia == pytest.approx(distances.sum(), rel=1e-9, abs=0)


@pytest.mark.parametrize("form", [np.asarray, *FORMS])
@pytest.mark.parametrize("X", [words(), blobs(3000, 3, spread=4), blobs(2000, 50, spread=9)])
def test_steps_are_those_of_spherical_k_means(X, form):
    weights, rows, centers = np.arange(len(X)) % 3, unit_rows(X), unit_rows(X[:30])
    for _ in range(4):
        members = (rows @ centers.T).argmax(axis=1) == np.arange(30)[:, None]
        centers = unit_rows(
            np.where((members @ weights)[:, None], members * weights @ rows, np.nan)
        )
    result = kf.kmeans(form(X), 30, init=X[:30], metric="cosine", max_iter=4, sample_weight=weights)
    np.testing.assert_allclose(result.centers, centers, atol=1e-12)
    assert result.inertia == pytest.approx(weights @ (2 - 2 * (rows @ centers.T).max(axis=1)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", FORMS)
def test_forms_and_lengths_do_not_matter(form, dtype):
    X = words(dtype=dtype)
    expected = kf.kmeans(X, 6, metric="cosine", random_state=0)
    exponents = (
        np.random.default_rng(0).integers(-25, 25, (len(X), 1)) * (4, 35)[dtype is np.float64]
    )
    result = kf.kmeans(form(np.ldexp(X, exponents)), 6, metric="cosine", random_state=0)
    np.testing.assert_array_equal(result.labels, expected.labels)
    np.testing.assert_allclose(result.centers, expected.centers, atol=1e-6)


def test_narrow_rows_and_threads():
    X = np.random.default_rng(0).integers(1, 256, (20_000, 12), np.uint8)
    assert_same_result(
        kf.kmeans(X, 40, metric="cosine", random_state=0, n_threads=3),
        kf.kmeans(X.astype(np.float32), 40, metric="cosine", random_state=0, n_threads=1),
    )


def test_assign_ignores_the_lengths_of_centers():
    labels, distances = kf.assign(
        [[3, 4]], [[0, 100], [1, 0]], metric="cosine", return_distances=True
    )
    assert (labels[0], distances[0]) == (0, pytest.approx(2 - 2 * 0.8))


def test_rows_that_cancel_leave_the_center():
    result = kf.kmeans([[1, 0], [-1, 0]], 1, init=[[0, 5]], metric="cosine")
    assert (result.centers.tolist(), result.inertia) == ([[0, 1]], 4)


def test_a_zero_center_is_named():
    with pytest.raises(ValueError, match="row 1 of centers is zero"):
        kf.assign(blobs(d=2), [[1, 0], [0, 0]], metric="cosine")
    with pytest.raises(ValueError, match="row 0 of init is zero"):
        kf.kmeans(blobs(d=2), 2, init=[[0, 0], [1, 0]], metric="cosine")


@pytest.mark.parametrize("estimator", [kf.KMeans, kf.MiniBatchKMeans, kf.BisectingKMeans])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_estimators(estimator, form):
    X = words()
    model = estimator(6, metric="cosine", init="k-means++", n_init=5, random_state=0).fit(form(X))
    cosines = unit_rows(X) @ model.cluster_centers_.T
    np.testing.assert_allclose(model.transform(form(X * 7)) ** 2, 2 - 2 * cosines, atol=1e-9)
    np.testing.assert_array_equal(model.predict(form(X * 4)), model.labels_)
    assert model.inertia_ == pytest.approx((2 - 2 * cosines[np.arange(900), model.labels_]).sum())


@pytest.mark.parametrize("d", [4, 12])
def test_merged_clusters_get_centers_of_unit_length(d):
    """With four columns, the sums read a sorted copy of the rows."""
    X, fewer = np.random.default_rng(0).normal(size=(5000, d)), np.empty((32, d))
    lloyd = Lloyd(Data(X, metric=COSINE), 40)
    lloyd.jump(unit_rows(X[:40]))
    WardMerger(lloyd.sums).merge(fewer)
    np.testing.assert_allclose(np.linalg.norm(fewer, axis=1), 1, rtol=1e-14)
