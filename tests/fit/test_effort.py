"""`effort="fast"` and `"best"`."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets
from support import Sliced, assert_same_result, blobs, problems, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._fit.coreset import importance_sample


def with_far_clusters(n=200_000):
    """A few rows on each of several scales, so that the farthest swamp the rest."""
    X = blobs(n, 3, 4, spread=0.1)
    for number, scale in enumerate([1e2, 1e4, 1e6, 1e12]):
        X[1000 + 7000 * number :][:5] += scale
    return X


@pytest.mark.parametrize("effort", ["fast", "best"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
def test_results_describe_their_centers_on_any_number_of_threads(effort, form, weighted):
    X = np.maximum(blobs(30_000, 20, 30, spread=3) - 8, 0).astype(np.float32)
    weights = np.arange(len(X)) % 3 if weighted else np.ones(len(X))
    options = {"effort": effort, "sample_weight": weights, "random_state": 0}
    result = kf.kmeans(form(X.astype(np.float64)), 12, n_threads=1, **options)
    labels, distances = reference.nearest(X, result.centers)
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_array_equal(result.sizes, np.bincount(labels))
    assert result.inertia == pytest.approx(weights @ distances)
    assert_same_result(result, kf.kmeans(form(X.astype(np.float64)), 12, n_threads=3, **options))


@pytest.mark.parametrize("seed", range(8))
def test_fast_keeps_small_far_clusters(seed):
    X = with_far_clusters()
    fast = kf.kmeans(X, 8, effort="fast", random_state=seed)
    assert fast.inertia < 1.02 * kf.kmeans(X, 8, random_state=seed).inertia


def test_fast_is_near_standard_on_plain_data():
    X = np.random.default_rng(0).standard_normal((100_000, 10))
    fast = kf.kmeans(X, 30, effort="fast", random_state=0)
    assert 1 < fast.inertia / kf.kmeans(X, 30, random_state=0).inertia < 1.02
    assert not fast.converged


def test_fast_with_fewer_distinct_rows_than_its_sample_shows():
    X = np.zeros((50_000, 2))
    X[[5, 30_000]] = [[1, 0], [0, 1]]
    assert kf.kmeans(X, 3, effort="fast", random_state=0).inertia == 0
    with pytest.warns(kf.FewDistinctRowsWarning, match="only 3"):
        assert kf.kmeans(X, 5, effort="fast", random_state=0).inertia == 0


def test_a_sample_estimates_any_cost_without_bias():
    X, weights = with_far_clusters(40_000), np.arange(40_000) % 5 * 1e30
    probe = blobs(5, 3, seed=9)
    true = weights @ np.minimum(reference.nearest(X, probe)[1], 1e3)
    samples = [importance_sample(Data(X, weights), 8, seed, 1500) for seed in range(40)]
    estimates = [
        s.weight_unit * s.weights @ np.minimum(reference.nearest(s.take(), probe)[1], 1e3)
        for s in samples
    ]
    assert abs(np.mean(estimates) - true) < 4 * np.std(estimates) / 40**0.5 < 0.03 * true
    assert all(1000 < sample.n < 3000 for sample in samples)


@pytest.mark.parametrize("seed", range(5))
def test_best_finds_every_planted_cluster(seed):
    rng = np.random.default_rng(seed)
    middles = 6.0 * np.stack(np.divmod(np.arange(64), 8), axis=1)
    X = middles.repeat(60, axis=0) + rng.standard_normal((64 * 60, 2))
    for init in ("k-means++", "first"):
        result = kf.kmeans(X, 64, init=init, effort="best", random_state=seed)
        assert reference.nearest(middles, result.centers)[1].max() < 0.5


def test_best_beats_ten_starts():
    X = np.random.default_rng(0).exponential(size=(2000, 4)) ** 2
    best = kf.kmeans(X, 50, effort="best", random_state=0)
    assert best.inertia < 0.995 * kf.kmeans(X, 50, n_init=10, random_state=0).inertia


@given(problems(20, 30), st.sampled_from(["lloyd", "hartigan"]))
def test_best_never_ends_above_standard(problem, algorithm):
    X, centers, _ = problem
    options = {"n_clusters": min(len(centers), len(X)), "algorithm": algorithm, "random_state": 1}
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        best = kf.kmeans(X, effort="best", **options)
        assert best.inertia <= kf.kmeans(X, effort="standard", **options).inertia
    labels, distances = reference.nearest(X, best.centers)
    np.testing.assert_array_equal(best.labels, labels)
    assert best.inertia == pytest.approx(distances.sum(), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "options", [{"effort": "fast"}, {"effort": "best"}, {"algorithm": "hartigan"}]
)
def test_the_estimator_takes_the_same_options(options):
    X = blobs(50_000, spread=4)
    model = kf.KMeans(9, random_state=0, **options).fit(X)
    assert model.inertia_ == kf.kmeans(X, 9, random_state=0, **options).inertia
    assert model.inertia_ == kf.k_means(X, 9, random_state=0, **options)[2]


@pytest.mark.parametrize(
    ("name", "valid"), [("effort", "'fast'"), ("algorithm", "'hartigan'"), ("metric", "'cosine'")]
)
def test_unknown_values_are_refused_with_the_valid_ones(name, valid):
    with pytest.raises(ValueError, match=f"{name} must be one of .*{valid}.*but is 'other'"):
        kf.kmeans(blobs(), 3, **{name: "other"})


@pytest.mark.parametrize(("freedom", "d", "k"), [(5, 1, 16), (3, 1, 16), (4, 2, 32)])
def test_fast_stays_near_standard_on_heavy_tails(freedom, d, k):
    X = np.random.default_rng(9).standard_t(freedom, ((1 << 22) // d**3, d))
    standard = kf.kmeans(X, k, random_state=0).inertia
    for seed in range(3):
        assert kf.kmeans(X, k, effort="fast", random_state=seed).inertia < 1.05 * standard


@pytest.mark.parametrize("form", [np.asarray, Sliced])
@pytest.mark.parametrize("called", [False, True])
def test_fast_never_ends_above_its_start(form, called, monkeypatch):
    small_slabs(monkeypatch, 1 << 20)
    X = np.random.default_rng(0).standard_normal((100_000, 4))
    done = kf.kmeans(X, 12, random_state=0)
    init = (lambda X, k, random_state: done.centers) if called else done.centers
    fast = kf.kmeans(form(X), 12, init=init, effort="fast", random_state=0)
    assert fast.inertia <= done.inertia
    np.testing.assert_array_equal(fast.labels, reference.assign(X, fast.centers))


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine])
@pytest.mark.parametrize("k", [2, 3, 4, 6, 10, 16])
def test_best_is_no_worse_than_ten_starts_on_small_tables(load, k):
    X = load().data
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    best, ten = (
        np.array([kf.kmeans(X, k, random_state=seed, **options).inertia for seed in range(12)])
        for options in ({"effort": "best"}, {"n_init": 10})
    )
    assert best.mean() <= ten.mean() * (1 + 1e-9)
    assert best.max() < 1.02 * ten.mean()


@pytest.mark.parametrize(
    ("n_rows", "options", "effort"),
    [
        (10_000, {}, "best"),
        (10_000, {"scale": True, "tol": 1e-3}, "best"),
        (10_001, {}, "standard"),
        (2000, {"init": "k-means++"}, "standard"),
        (2000, {"n_init": 2}, "standard"),
        (2000, {"max_iter": 100}, "standard"),
        (2000, {"algorithm": "hartigan"}, "standard"),
    ],
)
def test_the_default_effort_is_best_for_a_small_job_that_is_left_alone(n_rows, options, effort):
    X = np.random.default_rng(0).exponential(size=(n_rows, 5))
    results = {
        name: kf.kmeans(X, 40, effort=name, random_state=0, **options)
        for name in ("standard", "best")
    }
    assert results["best"].inertia < results["standard"].inertia
    assert_same_result(kf.kmeans(X, 40, random_state=0, **options), results[effort])
