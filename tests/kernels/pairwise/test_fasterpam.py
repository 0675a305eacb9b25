"""The best effort of k-medoids ends only where the reference finds no swap."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import blobs, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference

TABLES = {
    "euclidean": lambda *both: np.sqrt(reference.squared_distances(*both)),
    "manhattan": reference.manhattan,
    "haversine": reference.great_circle,
}


def assert_no_swap_gains(result, distances, weights=None, n_fixed=0):
    """The fixed centres are the last columns of `distances`."""
    medoids = result.indices.copy()
    medoids[:n_fixed] = np.arange(n_fixed) + len(distances)
    weights = np.ones(len(distances)) if weights is None else weights
    cost = weights @ distances[:, medoids].min(axis=1)
    assert result.inertia == pytest.approx(cost, rel=1e-9, abs=0)
    distances = distances.copy()
    distances[:, np.setdiff1d(np.flatnonzero(weights == 0), medoids)] = 1e200
    better = reference.pam(distances, medoids, n_fixed=n_fixed, sample_weight=weights)
    assert weights @ distances[:, better].min(axis=1) >= cost * (1 - 1e-6)
    assert result.converged


@pytest.mark.filterwarnings("ignore::kmeanspp_fast.FewDistinctRowsWarning")
@given(problems(most_columns=20, most_centers=12), st.sampled_from(["euclidean", "manhattan"]))
def test_no_swap_is_left(problem, metric):
    X, centers, rng = problem
    X, k = X[:450], min(len(centers), len(X))
    n_fixed = int(rng.choice([0, 0, rng.integers(k + 1)]))
    weights = rng.integers(3, size=len(X)) + np.eye(1, len(X))[0] if rng.random() < 0.3 else None
    result = kf.kmedoids(
        X, k, metric=metric, fixed=centers[:n_fixed], sample_weight=weights, effort="best",
        init=str(rng.choice(["auto", "random", "k-means++"])), random_state=0,
    )  # fmt: skip
    table = TABLES[metric](X, np.vstack([X, centers[:n_fixed]]))
    assert_no_swap_gains(result, table, weights, n_fixed)
    np.testing.assert_array_equal(result.centers[:n_fixed], centers[:n_fixed])
    np.testing.assert_array_equal(result.centers[n_fixed:], X[result.indices[n_fixed:]])


@pytest.mark.parametrize("k", [1, 2, 25])
def test_on_the_globe(k):
    X = blobs(700, 2, 9) * [6, 25]
    result = kf.kmedoids(X, k, metric="haversine", effort="best", random_state=0)
    assert_no_swap_gains(result, reference.great_circle(X, X))


@pytest.mark.parametrize("layout", [np.float64, np.float32, np.uint8])
def test_a_matrix_that_is_not_symmetric(layout):
    distances = np.random.default_rng(0).integers(1, 250, (200, 200)).astype(layout)
    np.fill_diagonal(distances, 0)
    result = kf.kmedoids(distances, 7, metric="precomputed", effort="best", random_state=0)
    assert_no_swap_gains(result, distances.astype(np.float64))
    np.testing.assert_array_equal(result.labels, distances[:, result.indices].argmin(axis=1))
    np.testing.assert_array_equal(result.predict(distances[:9]), result.labels[:9])
