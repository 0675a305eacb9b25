"""The draws follow weight x D^2 exactly. Each check is shown to fail on biased samplers."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist, chebyshev
from scipy.stats import chisquare, ks_2samp, kstest
from support import Sliced, blobs, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.seeding.rejection import Sampler
from kmeanspp_fast._ops.dispatch import make_search
from kmeanspp_fast._seeding import pooled_plusplus

LEVEL = 1e-4


def ours(X, k, weights, seed, trials=1):
    return kf.kmeans_plusplus(
        X, k, n_local_trials=trials, sample_weight=weights, random_state=seed
    )[1]


def biased(fault):
    """k-means++ with one of the shortcuts that a fast sampler is tempted by."""

    def sampler(X, k, weights, seed):
        rng = np.random.default_rng(seed)
        chosen = [reference.draw(weights, 1, rng)[0]]
        stale = now = ((X - X[chosen[0]]) ** 2).sum(axis=1)
        while len(chosen) < k:
            if fault == "capped rejection":
                tries = reference.draw(weights * stale * (now > 0), 3, rng)
                accepted = tries[rng.random(3) * stale[tries] < now[tries]]
                chosen.append(accepted[0] if len(accepted) else tries[-1])
            else:
                chosen.append(reference.draw(weights * now**0.8, 1, rng)[0])
            now = np.minimum(now, ((X - X[chosen[-1]]) ** 2).sum(axis=1))
        return np.array(chosen)

    return sampler


BIASED = [pytest.param(biased(fault), id=fault) for fault in ("capped rejection", "wrong power")]

PLANE = np.array([[0, 0], [1, 0], [0, 2], [3, 3], [4, 1], [9, 8.0]])
# Acceptance collapses once each scale has its centre, which forces refreshes.
SCALES = np.array([[0.0], [1], [3], [7], [1e3], [1e3 + 4], [1e6]])
# The points, copies of each, their weights, and the draws to follow.
CASES = {
    "first three draws": (PLANE, [1] * 6, [1] * 6, 3),
    "stale bounds": (PLANE, [400] * 6, [1] * 6, 3),
    "across refreshes": (SCALES, [100, 60, 100, 50, 100, 70, 50], [1] * 7, 5),
    "weights and duplicates": (PLANE, [1, 30, 2, 9, 50, 4], [8, 0.2, 5, 0, 0.1, 0.05], 3),
}


def expand(case):
    points, copies, point_weights, k = CASES[case]
    point_of = np.repeat(np.arange(len(points)), copies)
    return points[point_of], np.array(point_weights, float)[point_of], point_of, k


def exact_law(points, masses, k, trials=1, metric="euclidean"):
    """The probability of each sequence of points, by enumeration."""
    distances = cdist(points, points, metric) ** 2
    law = {(i,): mass / masses.sum() for i, mass in enumerate(masses) if mass}
    for _ in range(k - 1):
        longer = Counter()
        for sequence, probability in law.items():
            closest = distances[list(sequence)].min(axis=0)
            chances = masses * closest / (masses @ closest)
            costs = (np.minimum(distances, closest) @ masses).round(9)  # ties go to the first
            for drawn in itertools.product(np.flatnonzero(chances).tolist(), repeat=trials):
                winner = min(drawn, key=costs.__getitem__)
                longer[*sequence, winner] += probability * chances[list(drawn)].prod()
        law = longer
    return law


def joint_p_value(sampler, case, runs, trials=1, metric="euclidean"):
    X, weights, point_of, k = expand(case)
    law = exact_law(CASES[case][0], np.bincount(point_of, weights), k, trials, metric)
    seen = Counter(tuple(point_of[sampler(X, k, weights, seed)].tolist()) for seed in range(runs))
    assert set(seen) <= set(law)
    common = sorted(law, key=law.get, reverse=True)
    common = common[: sum(law[sequence] * runs >= 10 for sequence in common) - 1]
    observed = [seen[sequence] for sequence in common]
    expected = [law[sequence] * runs for sequence in common]
    return chisquare([*observed, runs - sum(observed)], [*expected, runs - sum(expected)]).pvalue


@pytest.mark.parametrize("case", CASES)
def test_joint_law(case):
    assert joint_p_value(ours, case, 30_000) > LEVEL


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("sampler", BIASED)
def test_joint_law_catches_bias(sampler, case):
    assert joint_p_value(sampler, case, 4000) < LEVEL


def test_joint_law_of_the_reference():
    def sampler(X, k, weights, seed):
        return reference.kmeans_plusplus(
            X, k, n_local_trials=1, sample_weight=weights, random_state=seed
        )[1]

    assert joint_p_value(sampler, "weights and duplicates", 4000) > LEVEL


@pytest.mark.parametrize(("metric", "name"), [("manhattan", "cityblock"), (chebyshev, "chebyshev")])
@pytest.mark.parametrize("trials", [1, 2])
def test_joint_law_under_other_metrics(metric, name, trials):
    def sampler(X, k, weights, seed):
        options = {"n_local_trials": trials, "sample_weight": weights, "random_state": seed}
        return kf.kmeans_plusplus(X, k, metric=metric, **options)[1]

    runs = 8000 if name == "cityblock" else 2000
    assert joint_p_value(sampler, "first three draws", runs, trials, name) > LEVEL
    assert joint_p_value(sampler, "first three draws", runs, trials) < LEVEL


@pytest.mark.parametrize("case", ["across refreshes", "weights and duplicates"])
def test_joint_law_in_passes(case, monkeypatch):
    """The pools are so small that they often run out."""
    small_slabs(monkeypatch, 800)
    monkeypatch.setattr(pooled_plusplus, "POOL_BYTES", 0)
    monkeypatch.setattr(pooled_plusplus, "MIN_POOL_DRAWS", 0)
    monkeypatch.setattr(pooled_plusplus, "MIN_DRAWS_PER_CENTER", 0)
    assert joint_p_value(lambda X, *rest: ours(Sliced(X), *rest), case, 2500) > LEVEL


def test_greedy_keeps_the_best_of_exact_draws():
    case = "weights and duplicates"
    assert joint_p_value(lambda *args: ours(*args, trials=2), case, 30_000, trials=2) > LEVEL
    assert joint_p_value(ours, case, 4000, trials=2) < LEVEL


def passes(X, k, seed):
    sampler = Sampler(make_search(Data(X), np.empty((k, X.shape[1]))), np.empty(k, np.intp), seed)
    sampler.draw_until(k)
    return sampler.n_refreshes


def test_the_cases_do_what_they_are_named_for():
    X, _, _, k = expand("stale bounds")
    assert np.mean([passes(X, k, seed) for seed in range(200)]) < 1.2
    X, _, _, k = expand("across refreshes")
    assert min(passes(X, k, seed) for seed in range(200)) >= 2


def test_few_passes_on_ordinary_data():
    assert passes(blobs(50_000, 16, 30), 500, seed=0) <= 3


def test_no_more_passes_than_centers_at_worst():
    """Each centre is worth far more than all the rest, and then no mass is left."""
    X = np.zeros((20_000, 1))
    X[::500, 0] = 30.0 ** np.arange(40)
    assert passes(X, 60, seed=0) <= 41


def deep_p_value(sampler, X, weights, k, runs):
    """With rows in order of D^2, a draw's place in the cumulative mass is uniform."""
    rng = np.random.default_rng(0)
    places = []
    for seed in range(runs):
        indices = sampler(X, k, weights, seed)
        closest = np.full(len(X), np.inf)
        for last, index in itertools.pairwise(indices):
            closest = np.minimum(closest, ((X - X[last]) ** 2).sum(axis=1))
            masses = weights * closest
            below, equal = masses[closest < closest[index]], masses[closest == closest[index]]
            places.append((below.sum() + rng.random() * equal.sum()) / masses.sum())
    return kstest(places, "uniform").pvalue


@pytest.fixture(scope="module", params=[2, 12])
def heavy_tailed(request):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, request.param)) * np.exp(rng.standard_normal((3000, 1)))
    return X, 10 ** rng.uniform(-4, 0, 3000)


def test_every_draw_deep_into_a_run(heavy_tailed):
    assert deep_p_value(ours, *heavy_tailed, 200, runs=60) > LEVEL


@pytest.mark.parametrize("sampler", BIASED)
def test_deep_check_catches_bias(sampler, heavy_tailed):
    assert deep_p_value(sampler, *heavy_tailed, 200, runs=15) < LEVEL


def final_costs(sampler, seeds):
    X = blobs(800, 2, 20, spread=0.2)
    chosen = (X[sampler(X, 40, np.ones(len(X)), seed)] for seed in seeds)
    return [kf.assign(X, centers, return_distances=True)[1].sum() for centers in chosen]


@pytest.fixture(scope="module")
def reference_costs():
    def sampler(X, k, weights, seed):
        return reference.kmeans_plusplus(X, k, n_local_trials=1, random_state=seed)[1]

    return final_costs(sampler, range(5000, 6500))


def test_final_cost_is_distributed_as_the_reference(reference_costs):
    assert ks_2samp(final_costs(ours, range(4000)), reference_costs).pvalue > LEVEL


@pytest.mark.parametrize("sampler", BIASED)
def test_final_cost_check_catches_bias(sampler, reference_costs):
    assert ks_2samp(final_costs(sampler, range(2000)), reference_costs).pvalue < LEVEL


def test_random_rows_are_drawn_by_weight_without_replacement():
    X, weights = np.arange(4.0)[:, None], np.array([1, 2, 0, 5])
    pairs = list(itertools.permutations([0, 1, 3], 2))
    seen = Counter(
        tuple(kf.init_centers(X, 2, "random", sample_weight=weights, random_state=seed)[:, 0])
        for seed in range(4000)
    )
    expected = [4000 * weights[a] / 8 * weights[b] / (8 - weights[a]) for a, b in pairs]
    assert chisquare([seen[pair] for pair in pairs], expected).pvalue > LEVEL
