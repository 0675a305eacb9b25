"""The exact optimum for one column, against the plain dynamic programme."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KINDS

import kmeanspp_fast as kf
from kmeanspp_fast import reference

LINES = {name: lambda rng, n, make=make: make(rng, n, 1)[:, 0] for name, make in KINDS.items()} | {
    "equal steps": lambda rng, n: np.arange(n),
    "tight groups": lambda rng, n: 1e7 * rng.integers(5, size=n) + 1e-3 * rng.standard_normal(n),
    "huge offset": lambda rng, n: 1e15 + rng.integers(500, size=n),
    "every scale": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-60, 60, n),
    "long tail": lambda rng, n: rng.lognormal(0, 3, n),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: rng.integers(4, size=n) + (np.arange(n) == 0),
    "extreme": lambda rng, n: 10 ** rng.uniform(-40, 40, n),
    "one heavy": lambda rng, n: np.where(np.arange(n) == n // 2, 1e18, rng.random(n)),
}


def cost(x, centers, weights):
    distances = reference.nearest(x[:, None], centers)[1]
    return distances.sum() if weights is None else distances @ weights


def check(x, k, weights):
    k = min(k, len(np.unique(x if weights is None else x[weights > 0])))
    least = cost(x, reference.best_on_a_line(x, k, weights), weights)
    many = kf.kmeans_many(x[None, :, None], k, sample_weight=weights)
    for result in (kf.kmeans(x, k, sample_weight=weights), many[0]):
        assert (np.diff(result.centers[:, 0]) > 0).all()
        np.testing.assert_array_equal(result.labels, reference.assign(x[:, None], result.centers))
        assert result.inertia == pytest.approx(cost(x, result.centers, weights), rel=1e-12)
        # Equally good partitions may differ in how their means round.
        rounding = np.spacing(result.centers[result.labels, 0]) ** 2
        assert result.inertia <= least * (1 + 1e-11) + np.average(rounding, weights=weights) * (
            len(x) if weights is None else weights.sum()
        ) * (result.inertia < 1.01 * least)


@pytest.mark.parametrize("weighting", WEIGHTS)
@given(st.sampled_from(sorted(LINES)), st.integers(0, 2**32))
def test_the_least_inertia(weighting, kind, seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, rng.choice([12, 100, 400])))
    k = int(rng.integers(1, rng.choice([4, 12, n + 1]) + 1))
    check(LINES[kind](rng, n).astype(np.float64), k, WEIGHTS[weighting](rng, n))


@pytest.mark.parametrize("kind", ["noise", "equal steps", "tight groups", "long tail"])
@pytest.mark.parametrize(("k", "weighting"), [(2, "none"), (7, "extreme"), (11, "counts")])
def test_enough_values_to_be_pruned(kind, k, weighting):
    rng = np.random.default_rng(k)
    check(LINES[kind](rng, 3000).astype(np.float64), k, WEIGHTS[weighting](rng, 3000))


def test_the_reference_against_every_partition():
    rng = np.random.default_rng(0)
    x, weights = np.sort(rng.lognormal(size=12)), rng.random(12)
    least = min(
        sum(np.cov(x[part], aweights=weights[part], ddof=0) * weights[part].sum() for part in parts)
        for cuts in itertools.combinations(range(1, 12), 3)
        for parts in [np.split(np.arange(12), cuts)]
    )
    assert cost(x, reference.best_on_a_line(x, 4, weights), weights) == pytest.approx(least)


@pytest.mark.parametrize(("n", "k"), [(100_000, 7), (100_000, 1000), (40_001, 30_000)])
def test_equal_steps_give_clusters_of_equal_sizes(n, k):
    x = np.random.default_rng(0).permutation(n) * 1.0
    sizes = kf.kmeans(x, k, sample_weight=1 + (x == 0) * 1e-13).sizes
    assert (sizes.min(), sizes.max()) == (n // k, -(-n // k))
