"""Assignments within size limits, against the reference and a linear programme."""

import numpy as np
import pytest
from hypothesis import given
from support import blobs, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference


def random_limits(rng, n, k):
    """Limits that some labelling meets."""
    sizes = rng.multinomial(n, rng.dirichlet(np.full(k, rng.choice([0.5, 50]))))
    below, above = rng.integers(0, rng.choice([1, 3, n + 1], 2)[:, None], (2, k))
    return (sizes - below).clip(0), sizes + above


def linear_programme(costs, least, most, weights=None):
    optimize, sparse = pytest.importorskip("scipy.optimize"), pytest.importorskip("scipy.sparse")
    n, k = costs.shape
    sizes = sparse.kron(np.ones((1, n)), sparse.eye(k))
    return optimize.linprog(
        costs.ravel(),
        sparse.vstack([sizes, -sizes]),
        np.concatenate([np.broadcast_to(most, k), -np.broadcast_to(least, k)]),
        sparse.kron(sparse.eye(n), np.ones((1, k))),
        np.ones(n) if weights is None else weights,
    ).fun


@given(problems(most_columns=20, most_centers=30))
def test_the_least_cost(problem):
    X, centers, rng = problem
    X, k = X[:400], len(centers)
    least, most = random_limits(rng, len(X), k)
    labels, found = kf.assign(X, centers, min_size=least, max_size=most, return_distances=True)
    sizes, costs = np.bincount(labels, minlength=k), reference.squared_distances(X, centers)
    assert ((least <= sizes) & (sizes <= most)).all()
    np.testing.assert_allclose(found, costs[np.arange(len(X)), labels], rtol=1e-12)
    best = costs[np.arange(len(X)), reference.assign_within(costs, least, most)].sum()
    assert found.sum() <= best * (1 + 1e-10)


@given(problems(most_columns=6, most_centers=20))
def test_limits_on_weight_hold(problem):
    X, centers, rng = problem
    weights = rng.lognormal(0, 1, len(X)) * (rng.random(len(X)) < 0.9)
    weights[0], k = 1, len(centers)
    least, most = max(weights.sum() / k - 2 * weights.max(), 0), weights.sum() / k + weights.max()
    labels = kf.assign(X, centers, min_size=least, max_size=most, sample_weight=weights)
    sizes = np.bincount(labels, weights, k)
    assert (sizes >= least * (1 - 1e-9)).all()
    assert (sizes <= most * (1 + 1e-9)).all()
    np.testing.assert_array_equal(labels[weights == 0], reference.assign(X, centers)[weights == 0])


@pytest.mark.parametrize(("least", "most"), [(0, 50), (45, 600), (30, 70), (50, 50)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "haversine"])
def test_against_a_linear_programme(least, most, metric):
    X = blobs(600, 2, 5) * 6
    costs = {
        "euclidean": reference.squared_distances,
        "manhattan": reference.manhattan,
        "haversine": lambda *both: reference.great_circle(*both) ** 2,
    }[metric](X, X[:12])
    best = linear_programme(costs, least, most)
    for labels in (
        kf.assign(X, X[:12], min_size=least, max_size=most, metric=metric),
        reference.assign_within(costs, least, most),
    ):
        assert costs[np.arange(600), labels].sum() == pytest.approx(best, rel=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_weights_come_close_to_the_fractional_optimum(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.random((1000, 2)) ** 2, rng.lognormal(0, 0.7, 1000)
    most, costs = 1.05 * weights.sum() / 8, reference.squared_distances(X, X[:8])
    labels = kf.assign(X, X[:8], max_size=most, sample_weight=weights)
    assert np.bincount(labels, weights).max() <= most
    assert weights @ costs[np.arange(1000), labels] <= 1.03 * linear_programme(
        costs, 0, most, weights
    )


def test_weights_that_fit_exactly():
    rng = np.random.default_rng(0)
    X, weights = rng.random((500, 2)), np.tile([1, 2, 3, 4, 5], 100)
    labels = kf.assign(X, X[:10], max_size=150, sample_weight=weights)
    assert np.bincount(labels, weights).tolist() == [150] * 10


def test_weights_that_cannot_be_packed():
    with pytest.raises(ValueError, match="no way was found"):
        kf.assign([[0], [1], [2]], [[0], [2]], max_size=5, sample_weight=[3, 3, 3.5])


@pytest.mark.parametrize("n_values", [1, 2, 30])
def test_many_copies_of_few_rows(n_values):
    rng = np.random.default_rng(0)
    values, centers = rng.random((n_values, 3)), rng.random((5, 3))
    copies = rng.integers(n_values, size=30_000)
    labels, found = kf.assign(values[copies], centers, max_size=6000, return_distances=True)
    assert np.bincount(labels).tolist() == [6000] * 5
    best = linear_programme(
        reference.squared_distances(values, centers), 0, 6000, np.bincount(copies)
    )
    assert found.sum() == pytest.approx(best, rel=1e-9)
