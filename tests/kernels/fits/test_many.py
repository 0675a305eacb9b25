"""The kernel for many small problems, against the definition."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from support import problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference


@given(problems(12, 9))
def test_each_fit_is_a_fixed_point_with_exact_labels(problem):
    X, centers, rng = problem
    parts = np.array_split(X, min(4, len(X)))
    k = min(len(centers), len(parts[-1]))
    weights = [rng.integers(3, size=len(part)) + (np.arange(len(part)) == 0) for part in parts]
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        results = kf.kmeans_many(parts, k, tol=0, sample_weight=weights, random_state=0)
    assert results.centers.dtype == X.dtype
    for part, own, result in zip(parts, weights, results, strict=True):
        labels, distances = reference.nearest(part, result.centers)
        np.testing.assert_array_equal(result.labels, labels)
        np.testing.assert_array_equal(result.sizes, np.bincount(labels, minlength=k))
        assert result.inertia == pytest.approx(own @ distances, rel=1e-12)
        again = reference.lloyd(part, result.centers, max_iter=1, sample_weight=own)
        assert again.inertia >= result.inertia * (1 - 1e-6)
        np.testing.assert_allclose(result.to_frame()["weight"], np.bincount(labels, own, k))


@given(problems(12, 20))
def test_labels_for_given_centers(problem):
    X, centers, rng = problem
    stacked, books = np.stack([X, X[::-1]]), np.stack([centers, rng.permutation(centers)])
    labels, distances = kf.assign(stacked, books, return_distances=True)
    for number in range(2):
        expected, squares = reference.nearest(stacked[number], books[number])
        np.testing.assert_array_equal(labels[number], expected)
        np.testing.assert_allclose(distances[number], squares, rtol=1e-13)


def test_small_fits_are_as_good_as_the_references():
    stacked = np.random.default_rng(0).exponential(size=(150, 60, 3)) ** 2
    expected = sum(reference.kmeans(X, 5, random_state=0).inertia for X in stacked)
    once = kf.kmeans_many(stacked, 5, random_state=0).inertia
    best = kf.kmeans_many(stacked, 5, effort="best", random_state=0).inertia
    assert best.sum() < 0.99 * once.sum() < 0.99 * expected
    assert (best <= once).all()
