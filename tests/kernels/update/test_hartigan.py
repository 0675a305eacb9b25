"""Hartigan's and MacQueen's rules, against the same rules one row at a time in NumPy."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_result, blobs, problems, unit_rows

import kmeanspp_fast as kf
from kmeanspp_fast import reference


def best_gain(X, weights, labels, k):
    """The most that moving one row would save, as a share of the cost."""
    X = X.astype(np.float64)
    centers = reference.means(X, weights, labels, np.zeros((k, X.shape[1])))
    masses, rows = np.bincount(labels, weights, k), np.arange(len(X))
    squares = reference.squared_distances(X, centers)
    own, rest = squares[rows, labels], masses[labels] - weights
    saved = np.where(rest > 0, own * masses[labels] / np.maximum(rest, 1e-9), 0)
    joining = squares * masses / np.maximum(masses + weights[:, None], 1e-9)
    joining[rows, labels] = np.inf
    return (weights * (saved - joining.min(axis=1, initial=1e300))).max() / (weights @ own or 1)


@given(problems(most_centers=70), st.booleans())
def test_hartigan_leaves_no_move_that_lowers_the_cost(problem, weighted):
    X, start, rng = problem
    X, start = X.astype(np.float64), start[: len(X)]
    weights = np.append(rng.integers(4, size=len(X) - 1), 1.0) if weighted else np.ones(len(X))
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        result = kf.kmeans(X, len(start), init=start, algorithm="hartigan", sample_weight=weights)
    assert result.converged
    np.testing.assert_array_equal(result.labels, reference.assign(X, result.centers))
    assert best_gain(X, weights, result.labels, len(start)) < 1e-9


@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize(("n", "d", "k"), [(8000, 3, 40), (4000, 60, 130), (900, 300, 4)])
def test_hartigan_goes_on_where_lloyd_ends(n, d, k, form):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d)).astype(np.float32) * (rng.random((n, d)) < max(0.1, 3 / d))
    given = form(X.astype(np.float64))
    lloyd = kf.kmeans(given, k, effort="standard", tol=0, random_state=0)
    result = kf.kmeans(given, k, init=lloyd.centers, algorithm="hartigan", n_threads=1)
    assert result.inertia < lloyd.inertia
    assert (
        best_gain(X, np.ones(n), result.labels, k)
        < 1e-9
        < best_gain(X, np.ones(n), lloyd.labels, k)
    )
    assert_same_result(
        result, kf.kmeans(given, k, init=lloyd.centers, algorithm="hartigan", n_threads=3)
    )


def test_hartigan_under_cosine():
    X, k = unit_rows(blobs(300, 4, 3, spread=6)), 25
    weights = 1.0 + np.arange(300) % 3
    result = kf.kmeans(
        X, k, algorithm="hartigan", metric="cosine", sample_weight=weights, random_state=0
    )
    sums = np.array([weights[result.labels == c] @ X[result.labels == c] for c in range(k)])
    lengths, moved = np.linalg.norm(sums, axis=1), weights[:, None] * X
    assert result.inertia == pytest.approx(2 * (weights.sum() - lengths.sum()))
    gains = np.linalg.norm(sums + moved[:, None], axis=2) - lengths
    gains[np.arange(300), result.labels] = 0
    losses = lengths[result.labels] - np.linalg.norm(sums[result.labels] - moved, axis=1)
    assert (gains.max(axis=1) <= losses + 1e-10).all()


@pytest.mark.parametrize(("n", "d", "k"), [(4000, 2, 50), (3500, 40, 100), (500, 200, 3)])
def test_macqueen_moves_both_centers_after_each_row(n, d, k):
    X, weights = blobs(n, d, spread=5), 1.0 + np.arange(n) % 2
    labels = reference.assign(X, X[:k])
    centers = reference.means(X, weights, labels, X[:k])
    masses = np.bincount(labels, weights)
    for _ in range(2):
        for i, (row, weight) in enumerate(zip(X, weights, strict=True)):
            nearest = ((centers - row) ** 2).sum(axis=1).argmin()
            for cluster, change in ((labels[i], -weight), (nearest, weight)) * (
                nearest != labels[i]
            ).item():
                masses[cluster] += change
                centers[cluster] += (row - centers[cluster]) * change / masses[cluster]
            labels[i] = nearest
    result = kf.kmeans(X, k, init=X[:k], algorithm="macqueen", max_iter=2, sample_weight=weights)
    np.testing.assert_allclose(result.centers, centers, atol=1e-10)
    np.testing.assert_array_equal(result.labels, reference.assign(X, result.centers))


@pytest.mark.parametrize("algorithm", ["hartigan", "macqueen"])
@given(problems(most_columns=20, most_centers=40))
def test_results_are_consistent_and_fill_every_cluster(algorithm, problem):
    X, start, _ = problem
    start = start[: len(X)]
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        result = kf.kmeans(X, len(start), init=start, algorithm=algorithm)
    labels, distances = reference.nearest(X, result.centers)
    np.testing.assert_array_equal(result.labels, labels)
    assert result.inertia == pytest.approx(distances.sum(), rel=1e-9, abs=0)
    assert np.count_nonzero(result.sizes) == min(len(start), len(np.unique(X, axis=0)))
    assert result.converged


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_hartigan_ends_where_rounding_decides(metric):
    X = (np.random.default_rng(0).standard_normal((300, 2)) + 1e6).astype(np.float32)
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        assert kf.kmeans(X, 40, algorithm="hartigan", metric=metric, random_state=0).n_iter < 30


def test_a_tied_row_does_not_leave_macqueen_off_its_means():
    result = kf.kmeans(
        [[0.0], [2], [4], [5], [7]], 2, init=[[5.0], [4.0]], algorithm="macqueen", tol=0
    )
    assert result.converged
    assert (result.labels.tolist(), result.centers.tolist()) == ([1, 1, 0, 0, 0], [[16 / 3], [1]])


@pytest.mark.parametrize("algorithm", ["lloyd", "hartigan", "macqueen"])
def test_converged_centers_are_means_where_rows_often_tie(algorithm):
    for seed in range(400):
        rng = np.random.default_rng(seed)
        X = rng.integers(9, size=(rng.integers(5, 14), rng.integers(1, 3))).astype(float)
        k = min(rng.integers(2, 5), len(np.unique(X, axis=0)))
        result = kf.kmeans(X, k, init=X[:k], algorithm=algorithm, tol=0)
        means = reference.means(X, np.ones(len(X)), result.labels, result.centers)
        assert result.converged
        np.testing.assert_allclose(result.centers, means, rtol=1e-14)
