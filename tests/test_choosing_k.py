"""`choose_k` and `xmeans`."""

import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from scipy.stats import norm
from sklearn import metrics
from support import blobs

import kmeanspp_fast as kf
from kmeanspp_fast import reference

CRITERIA = ["silhouette", "calinski_harabasz", "davies_bouldin", "bic", "elbow"]


def grid(side, size=80, seed=0):
    """Equal clusters in a square, which no single split describes better than none."""
    middles = 9.0 * np.stack(np.divmod(np.arange(side * side), side), axis=1)
    noise = np.random.default_rng(seed).standard_normal((len(middles) * size, 2))
    return middles.repeat(size, axis=0) + noise


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(3))
def test_every_criterion_finds_planted_clusters(criterion, seed):
    X = grid(5, seed=seed)
    sweep = kf.choose_k(X, range(1, 33), criterion=criterion, random_state=seed)
    assert (sweep.best_k, len(sweep.best.centers), sweep.silhouette_sample) == (25, 25, None)
    np.testing.assert_array_equal(sweep.best.labels, reference.assign(X, sweep.best.centers))
    assert sweep.best.inertia == sweep.table["inertia"][24]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_scores_are_the_usual_ones(form):
    X = np.maximum(blobs(1500, 30, spread=4) - 9, 0)
    sweep = kf.choose_k(form(X), [7], random_state=0)
    labels, table = sweep.best.labels, sweep.table
    for name in CRITERIA[:3]:
        assert table[name] == pytest.approx(getattr(metrics, f"{name}_score")(X, labels), rel=1e-6)
    gaps = X - reference.means(X, np.ones(1500), labels, sweep.best.centers)[labels]
    sigma = np.sqrt((gaps**2).sum() / (30 * (1500 - 7)))
    likelihood = norm.logpdf(gaps, 0, sigma).sum() + np.log(sweep.best.sizes[labels] / 1500).sum()
    assert table["bic"] == pytest.approx(7 * 31 * np.log(1500) - 2 * likelihood)


def test_whole_weights_count_as_copies_and_small_ones_are_scaled_up():
    X, weights = grid(2), np.arange(320) % 3 + 1
    expected = kf.choose_k(X.repeat(weights, axis=0), [4], random_state=0).table
    weighted = kf.choose_k(X, [4], sample_weight=weights, random_state=0).table
    for name, column in expected.items():
        assert weighted[name] == pytest.approx(column, rel=1e-6)
    shares = weights / weights.sum()
    assert kf.choose_k(X, range(1, 9), sample_weight=shares, criterion="bic").best_k == 4


@pytest.mark.parametrize("form", [np.asarray, lambda X: da.from_array(X, chunks=(5000, 2))])
def test_large_input_uses_one_sample_and_says_so(form):
    X = grid(2, 4000)
    sweep = kf.choose_k(form(X), (5, 3, 4, 3), silhouette_rows=2000, random_state=0)
    assert (sweep.best_k, sweep.table["k"].tolist()) == (4, [3, 4, 5])
    assert 1700 < sweep.silhouette_sample <= 2100
    assert f"one sample of {sweep.silhouette_sample:,} rows" in repr(sweep)
    exact = kf.silhouette_score(X, np.asarray(sweep.best.labels))
    assert sweep.table["silhouette"][1] == pytest.approx(exact, abs=0.01)


def test_the_table_prints_converts_and_pickles():
    sweep = kf.choose_k(grid(2), range(1, 6), random_state=0)
    lines = repr(sweep).splitlines()
    assert lines[0].split() == list(sweep.to_frame().columns) == ["k", "inertia", *CRITERIA[:4]]
    assert [len(line) - len(lines[0]) for line in lines] == [0, 0, 0, 0, 23, 0]
    assert sweep.to_frame().isna().sum().tolist() == [0, 0, 1, 1, 1, 0]
    stored = pickle.dumps(sweep)
    assert repr(pickle.loads(stored)) == repr(sweep)
    assert b"kmeanspp_fast." not in stored


@pytest.mark.parametrize("criterion", CRITERIA)
def test_few_distinct_rows_give_their_number(criterion):
    X = np.array([[0, 0], [5, 0], [0, 7]] * 20)
    assert kf.choose_k(X, range(2, 7), criterion=criterion, random_state=0).best_k == 3


@pytest.mark.parametrize(
    ("ks", "options", "message"),
    [
        (5, {}, r"such as range\(2, 16\)"),
        ([], {}, "at least 1 values"),
        ([2, 3], {"criterion": "elbow"}, "at least 3 values"),
        ([0, 2], {}, "at least 1, but is 0"),
        ([2, 9999], {}, "too few rows"),
        ([2], {"criterion": "gap"}, "one of 'silhouette'"),
    ],
)
def test_bad_options(ks, options, message):
    with pytest.raises(ValueError, match=message):
        kf.choose_k(blobs(), ks, **options)


@pytest.mark.parametrize("side", [1, 2, 3, 7])
@pytest.mark.parametrize("seed", range(3))
def test_xmeans_finds_planted_clusters(side, seed):
    X = grid(side, seed=seed)
    result = kf.xmeans(X, 80, random_state=seed)
    assert len(result.centers) == side * side
    labels, distances = reference.nearest(X, result.centers)
    np.testing.assert_array_equal(result.labels, labels)
    assert result.inertia == pytest.approx(distances.sum())
    assert result.converged


def test_xmeans_keeps_to_its_limits():
    X = blobs(2000, 8, 10, spread=0.3)
    assert len(kf.xmeans(X, 6, random_state=0).centers) == 6
    assert len(kf.xmeans(X, 30, min_clusters=14, random_state=0).centers) == 14
    assert len(kf.xmeans(X[:3], 30).centers) == 1
    with pytest.raises(ValueError, match="max_clusters must be at least 4"):
        kf.xmeans(X, 3, min_clusters=4)


def test_xmeans_with_weights_copies_and_cosine():
    X = grid(3) + 1
    assert len(kf.xmeans(X, 30, sample_weight=(X[:, 0] < 14) / 1e3, random_state=0).centers) == 6
    assert len(kf.xmeans(np.eye(5).repeat(40, axis=0), 30, random_state=0).centers) == 5
    rays = blobs(900, 10, 4, spread=0.2) * np.arange(1, 901)[:, None]
    result = kf.xmeans(rays, 30, metric="cosine", random_state=0)
    np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), [1] * 4)


def test_a_heavy_row_in_a_sample_keeps_its_copies():
    X, weights = np.append([[-20, 0]], grid(2, 500), axis=0), np.append(5000, np.ones(2000))
    options = {"sample_weight": weights, "random_state": 0}
    sampled = kf.choose_k(X, range(2, 7), silhouette_rows=1500, **options)
    exact = kf.choose_k(X, range(2, 7), **options)
    assert sampled.table["silhouette"] == pytest.approx(exact.table["silhouette"], abs=0.02)
    assert sampled.best_k == exact.best_k == 5


def test_small_input_gets_a_short_default_range_and_no_sample():
    X = grid(2, 3)
    lazy, exact = kf.choose_k(da.from_array(X, chunks=5)), kf.choose_k(X)
    assert (lazy.silhouette_sample, lazy.table["k"].tolist()) == (None, list(range(2, 12)))
    assert lazy.table["silhouette"][2] == pytest.approx(exact.table["silhouette"][2])


def test_xmeans_counts_weights_as_rows_and_keeps_unit_centers():
    assert len(kf.xmeans(np.eye(3), 10, sample_weight=[20, 20, 20]).centers) == 3
    half = np.random.default_rng(0).standard_normal((20, 40))
    result = kf.xmeans(np.concatenate([half, -half]), 2, metric="cosine", random_state=0)
    np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), 1)
