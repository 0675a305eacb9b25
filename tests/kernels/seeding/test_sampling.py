"""Draws by cumulative weight, and what every seeding must satisfy."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from support import problems

import kmeanspp_fast as kf
from kmeanspp_fast._kernels.seeding.sampling import draw


def draws(masses, count):
    indices = np.empty(count, np.intp)
    draw(masses, 0, indices)
    return indices


@pytest.mark.parametrize("n", [2, 15, 16, 17, 129, 1000])
def test_draws_follow_the_masses(n):
    masses = np.random.default_rng(n).uniform(0.1, 1, n)
    counts = np.bincount(draws(masses, 200_000), minlength=n)
    assert chisquare(counts, masses / masses.sum() * 200_000).pvalue > 1e-4


@pytest.mark.parametrize("mass", [5e-324, 1e-300, 1.0, 1e300])
@pytest.mark.parametrize("places", [[0], [299], [15, 16], [3, 200, 287]])
def test_rows_without_mass_are_never_drawn(mass, places):
    masses = np.zeros(300)
    masses[places] = mass
    assert set(draws(masses, 5000).tolist()) == set(places)


@given(problems(), st.sampled_from([1, 2, 19, None]), st.booleans())
def test_seeds_are_distinct_rows_with_weight_while_those_last(problem, trials, weighted):
    X, centers, rng = problem
    k = min(len(centers), len(X))
    weights = np.ones(len(X))
    if weighted:
        weights = 10 ** rng.uniform(-12, 12, len(X)) * (rng.random(len(X)) < 0.7)
        weights[rng.integers(len(X))] = 1
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        seeds, indices = kf.kmeans_plusplus(
            X, k, n_local_trials=trials, sample_weight=weights, random_state=rng
        )
    available = len(np.unique(X[weights > 0], axis=0))
    np.testing.assert_array_equal(seeds, X[indices], strict=True)
    assert (weights[indices] > 0).all()
    assert len(np.unique(seeds[:available], axis=0)) == min(k, available)
    assert len(set(indices.tolist())) == min(k, np.count_nonzero(weights))
    assert [w.category for w in caught] == [kf.FewDistinctRowsWarning] * (available < k)


@pytest.mark.parametrize(("n", "d", "k"), [(4000, 2, 40), (3000, 40, 80), (1200, 9, 25)])
def test_greedy_seeds_cost_no_more_than_the_reference(n, d, k):
    X = np.random.default_rng(0).standard_normal((n, d)).astype(np.float32) ** 3

    def mean_cost(seeding):
        seeds = (seeding(X, k, random_state=seed)[0] for seed in range(5))
        return np.mean([kf.assign(X, centers, return_distances=True)[1].sum() for centers in seeds])

    assert mean_cost(kf.kmeans_plusplus) < 1.01 * mean_cost(kf.reference.kmeans_plusplus)
