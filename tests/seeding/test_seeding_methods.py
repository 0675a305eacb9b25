"""Each named seeding has its defining property, and all behave alike on awkward input."""

import collections
import itertools
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import chisquare
from support import blobs, problems, unit_rows

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._seeding import DETERMINISTIC, METHODS
from kmeanspp_fast._seeding.kmeans_parallel import candidates

every_method = pytest.mark.parametrize("method", METHODS)


def rows_of(X, centers):
    labels, distances = reference.nearest(centers, X)
    assert not distances.any()
    return labels


def planted(k=12, size=150, d=3, seed=0):
    rng = np.random.default_rng(seed)
    middles = rng.uniform(-1000, 1000, (k, d))
    return rng.permutation(
        middles.repeat(size, axis=0) + rng.standard_normal((k * size, d))
    ), middles


def finds_all(centers, middles):
    return len(set(reference.assign(centers, middles))) == len(middles)


@every_method
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gives_k_distinct_centers_on_any_number_of_threads(method, metric, dtype):
    X = blobs(9000, 7, 5, dtype)
    options = {"random_state": 3, "metric": metric, "sample_weight": np.arange(9000) % 4}
    centers = kf.init_centers(X, 21, method, n_threads=1, **options)
    assert (centers.dtype, np.unique(centers, axis=0).shape) == (dtype, (21, 7))
    np.testing.assert_array_equal(kf.init_centers(X, 21, method, n_threads=3, **options), centers)
    if metric == "cosine":
        np.testing.assert_allclose(np.linalg.norm(centers, axis=1), 1, rtol=1e-6)
    result = kf.kmeans(X, 21, init=method, **options)
    np.testing.assert_array_equal(result.labels, kf.kmeans(X, 21, init=centers, **options).labels)


@every_method
def test_rows_without_weight_are_absent(method):
    X = blobs(400, 3)
    X[::2] += 1e6
    centers = kf.init_centers(X, 30, method, sample_weight=np.arange(400) % 2, random_state=0)
    assert np.abs(centers).max() < 100


@every_method
def test_sparse_rows_give_the_seeds_of_dense_ones(method):
    rng = np.random.default_rng(0)
    X = rng.random((500, 120)) * (rng.random((500, 120)) < 0.09)
    sparse = kf.init_centers(scipy.sparse.csr_array(X), 6, method, random_state=1)
    np.testing.assert_allclose(sparse, kf.init_centers(X, 6, method, random_state=1), atol=1e-9)


@every_method
def test_too_few_distinct_rows(method):
    X = np.array([[0.0, 1], [4, 4], [9, 2]])[np.arange(60) % 3]
    with pytest.warns(kf.FewDistinctRowsWarning, match="only 3 distinct"):
        result = kf.kmeans(X, 50, init=method, random_state=0)
    assert result.inertia == 0
    with pytest.warns(kf.FewDistinctRowsWarning, match="only 3 distinct"):
        assert kf.init_centers(X, 50, method, random_state=0).shape == (50, 2)


@every_method
def test_a_missing_value_is_found(method):
    X = blobs(20_000, 2)
    X[19_990, 1] = np.nan
    for call in (lambda: kf.init_centers(X, 4, method), lambda: kf.kmeans(X, 4, init=method)):
        with pytest.raises(ValueError, match=r"NaN.* at row 19990, column 1"):
            call()


@given(problems(most_columns=20, most_centers=30), st.sampled_from(sorted(METHODS)), st.booleans())
def test_any_problem_gets_finite_centers(problem, method, weighted):
    X, centers, rng = problem
    k = min(len(centers), len(X))
    weights = np.append(rng.integers(3, size=len(X) - 1), 1) if weighted else None
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        centers = kf.init_centers(X, k, method, sample_weight=weights, random_state=0)
    assert centers.shape == (k, X.shape[1])
    assert np.isfinite(centers).all()


@pytest.mark.parametrize("method", DETERMINISTIC)
def test_deterministic_methods_ignore_the_seed(method):
    X = blobs()
    first, second = (kf.init_centers(X, 7, method, random_state=seed) for seed in (0, 1))
    np.testing.assert_array_equal(first, second)


@pytest.fixture(params=["by rejection", "by passes"])
def rounds(request, monkeypatch):
    if request.param == "by passes":
        monkeypatch.setattr(sys.modules[candidates.__module__], "MAX_HELD_COLUMNS", 0)


@pytest.mark.usefixtures("rounds")
def test_parallel_keeps_rows_by_their_distance_from_earlier_rounds():
    X, weights = np.array([[0.0], [1], [2], [3], [-4]]), np.array([1e12, 4, 1, 2, 0.5])
    runs = [candidates(Data(X, weights), 1, seed, 2, 1).selection for seed in range(2000)]
    masses = weights * X[:, 0] ** 2
    expected = 1 - np.exp(-2 * masses / masses.sum())
    np.testing.assert_allclose(
        np.bincount(np.concatenate(runs))[1:] / 2000, expected[1:], atol=0.04
    )


@pytest.mark.usefixtures("rounds")
def test_parallel_draws_about_its_quota_and_weights_by_nearest_rows():
    X, weights = blobs(20_000, 4), np.arange(20_000) % 3
    found = candidates(Data(X, weights), 20, 0, 60, 4)
    assert abs(found.n - 241) < 4 * 240**0.5
    expected = np.bincount(reference.assign(X, found.take()), weights)
    np.testing.assert_allclose(found.weights * found.weight_unit, expected)


@pytest.mark.usefixtures("rounds")
def test_parallel_finds_planted_clusters_even_with_too_few_draws():
    X, middles = planted()
    assert finds_all(kf.init_centers(X, 12, "k-means||", random_state=0), middles)
    few = kf.init_centers(X, 12, "k-means||", oversampling_factor=0.1, n_rounds=1, random_state=0)
    assert len(np.unique(few, axis=0)) == 12


def test_options_of_parallel_are_checked():
    with pytest.raises(ValueError, match="n_rounds are for 'k-means"):
        kf.init_centers(blobs(), 3, "first", n_rounds=2)
    with pytest.raises(ValueError, match="oversampling_factor must be above 0"):
        kf.init_centers(blobs(), 3, "k-means||", oversampling_factor=0)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_ostrovsky_draws_the_first_pair_by_its_squared_distance(metric):
    X, weights = np.array([[1.0, 0], [1, 1], [0, 3], [-4, 2]]), np.array([1, 2, 3, 0.5])
    points = unit_rows(X) if metric == "cosine" else X
    options = {"sample_weight": weights, "metric": metric}
    counts = collections.Counter(
        tuple(
            reference.assign(kf.init_centers(X, 2, "ostrovsky", random_state=s, **options), points)
        )
        for s in range(3000)
    )
    pairs = list(itertools.permutations(range(4), 2))
    law = np.array(
        [weights[a] * weights[b] * ((points[a] - points[b]) ** 2).sum() for a, b in pairs]
    )
    assert chisquare([counts[pair] for pair in pairs], 3000 * law / law.sum()).pvalue > 1e-3


def test_random_partition_gives_means_of_random_groups():
    X = np.eye(300)  # a mean then shows its rows
    centers = kf.init_centers(
        X, 40, "random-partition", sample_weight=np.arange(1, 301), random_state=0
    )
    members = (centers > 0) * np.arange(1, 301)
    assert ((centers > 0).sum(axis=0) == 1).all()
    np.testing.assert_allclose(centers, members / members.sum(axis=1, keepdims=True))
    assert chisquare((centers > 0).sum(axis=1)).pvalue > 1e-3


def test_first_takes_the_first_distinct_rows():
    X = np.repeat([5.0, 2, 5, 7, 1, 3], [500, 1, 500, 1, 1, 1])[:, None]
    weights = X[:, 0] != 7
    assert kf.init_centers(X, 3, "first", sample_weight=weights).tolist() == [[5], [2], [1]]


@given(problems(most_columns=20, most_centers=60))
def test_furthest_first_takes_the_furthest_row_each_time(problem):
    X, centers, _ = problem
    k = min(len(centers), len(np.unique(X, axis=0)))
    centers = kf.init_centers(X, k, "furthest-first", random_state=0)
    gaps = np.minimum.accumulate(reference.squared_distances(X, centers), axis=1)
    rows = rows_of(X, centers)
    np.testing.assert_allclose(gaps[rows[1:], np.arange(k - 1)], gaps.max(axis=0)[:-1], rtol=1e-12)


def test_subset_furthest_first_finds_clusters_and_not_outliers():
    X, middles = planted(size=2000)
    X[:12] *= 1000
    runs = [kf.init_centers(X, 12, "subset-furthest-first", random_state=s) for s in range(20)]
    assert (
        sum(finds_all(centers, middles) and np.abs(centers).max() < 1100 for centers in runs) > 14
    )
    assert np.abs(kf.init_centers(X, 12, "furthest-first", random_state=0)).max() > 1e5


@pytest.mark.parametrize("size", [150, 1500])
def test_density_takes_the_peaks_and_not_outliers(size):
    X, middles = planted(size=size)
    X[:5] *= 3
    centers = kf.init_centers(X, 12, "density", random_state=0)
    assert finds_all(centers, middles)
    assert reference.nearest(centers, middles)[1].max() < 1.5  # an average row lies at 3


def test_density_follows_weights():
    X, middles = planted(k=1, size=600, d=2)
    heavy = np.linalg.norm(X - middles - 1.5, axis=1) < 0.4
    center = kf.init_centers(X, 1, "density", sample_weight=1 + 50 * heavy)
    assert heavy[rows_of(X, center)]


def test_intelligent_keeps_the_heaviest_anomalous_patterns():
    X, weights = blobs(700, 3, 7, spread=1.5), 1.0 + np.arange(700) % 3
    origin, left, patterns = np.average(X, 0, weights), np.arange(700), []
    while len(left):
        center = X[left[cdist(X[left], [origin]).argmax()]]
        for _ in range(100):
            members = left[cdist(X[left], [origin, center]).argmin(axis=1) == 1]
            center = np.average(X[members], 0, weights[members])
        patterns.append((-weights[members].sum(), len(patterns), center))
        left = np.setdiff1d(left, members)
    expected = [center for *_, center in sorted(patterns)]
    for k in (3, 40):
        centers = kf.init_centers(X, k, "intelligent", sample_weight=weights)
        np.testing.assert_allclose(centers[: len(expected)], expected[:k])
        assert pdist(centers).min() > 0


def test_lbg_doubles_and_then_splits_the_costliest():
    noise = np.random.default_rng(0).uniform(-1, 1, (4, 500))
    X = (np.array([[-300], [-200], [200], [300]]) + noise * [[1], [1], [10], [1]]).reshape(-1, 1)
    for k, expected in {
        1: [0],
        2: [-250, 250],
        4: [-300, -200, 200, 300],
        5: [-300, -200, 195, 205, 300],
    }.items():
        np.testing.assert_allclose(np.sort(kf.init_centers(X, k, "lbg")[:, 0]), expected, atol=0.7)


@pytest.mark.parametrize("trials", [1, None])
def test_manhattan_seeds_agree_across_forms_and_with_a_function(trials):
    rng = np.random.default_rng(0)
    X = rng.integers(9, size=(300, 70)) * (rng.random((300, 70)) < 0.1)
    options = {"n_local_trials": trials, "random_state": 0}
    expected = kf.kmeans_plusplus(X, 10, metric="manhattan", **options)[1]
    for rows in (X, scipy.sparse.csr_array(X)):
        for metric in ("manhattan", lambda a, b: np.abs(a - b).sum()):
            indices = kf.kmeans_plusplus(rows, 10, metric=metric, **options)[1]
            np.testing.assert_array_equal(indices, expected)


@pytest.mark.parametrize(
    ("metric", "error", "message"),
    [
        (lambda a, b: 1 / 0, ZeroDivisionError, "division"),
        (lambda a, b: -1.0, ValueError, "metric returned -1.0 for row [01] "),
        (lambda a, b: np.nan, ValueError, "metric returned nan"),
        (lambda a, b: a - b, TypeError, "one number for two rows"),
    ],
)
def test_a_faulty_metric_is_reported(metric, error, message):
    with pytest.raises(error, match=message):
        kf.kmeans_plusplus(blobs(), 5, metric=metric)


@every_method
def test_wide_sparse_rows_take_memory_with_k(method):
    X = scipy.sparse.random_array((300, 1 << 17), density=2e-4, format="csr", rng=0)
    tracemalloc.start()
    kf.init_centers(X, 3, method, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 << 20  # a dense X has 300 MB


@pytest.mark.parametrize("size", [15, 250, 4000])
@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("k", [4, 5])
def test_density_avoids_outliers(size, copies, k):
    rng, middles = np.random.default_rng(0), np.array([[0, 0], [0, 12], [12, 0], [12, 12]])
    outliers = np.repeat([[9999, 0], [0, 9999], [-999, -999]], 1 if size < 100 else copies, axis=0)
    X = np.vstack([middles.repeat(size, axis=0), outliers])
    centers = kf.init_centers(X + rng.standard_normal(X.shape), k, "density", random_state=0)
    labels, distances = reference.nearest(centers, middles)
    assert (set(labels), distances.max() < 16) == ({0, 1, 2, 3}, True)


@pytest.mark.parametrize("method", ["random", "random-partition"])
def test_seeds_that_happen_to_be_zeros_are_no_underflow(method):
    X = np.zeros((500, 2))
    X[:2] = [[1, 0], [-1, 0]]
    for seed in range(5):
        assert kf.init_centers(X, 3, method, random_state=seed).shape == (3, 2)


def test_more_trials_than_memory_holds_are_refused():
    X = scipy.sparse.eye_array(50, 1 << 20)
    with pytest.raises(ValueError, match="n_local_trials must be at most 32 for rows of 1,048,576"):
        kf.kmeans_plusplus(X, 2, n_local_trials=65_536)
