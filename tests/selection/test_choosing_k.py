"""`choose_k` and `xmeans`."""

import itertools
import pickle

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from scipy.stats import norm
from sklearn import datasets, metrics
from support import blobs

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._selection.resolution import find_resolution

CRITERIA = ["silhouette", "calinski_harabasz", "davies_bouldin", "bic", "separation", "elbow"]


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
def test_large_input_uses_a_sample_and_says_so(form):
    X = grid(2, 4000)
    sweep = kf.choose_k(form(X), (5, 3, 4, 3), silhouette_rows=2000, random_state=0)
    assert (sweep.best_k, sweep.table["k"].tolist()) == (4, [3, 4, 5])
    assert 1700 < sweep.silhouette_sample <= 2100
    assert f"a sample of {sweep.silhouette_sample:,} rows" in repr(sweep)
    exact = kf.silhouette_score(X, np.asarray(sweep.best.labels))
    assert sweep.table["silhouette"][1] == pytest.approx(exact, abs=0.01)


def test_the_table_prints_converts_and_pickles():
    sweep = kf.choose_k(grid(2), range(1, 6), random_state=0)
    lines = repr(sweep).splitlines()
    assert lines[0].split() == list(sweep.to_frame().columns) == ["k", "inertia", *CRITERIA[:5]]
    assert [len(line) - len(lines[0]) for line in lines[:7]] == [0, 0, 0, 0, 23, 0, 0]
    picks = [sweep.picks[name] for name in ("elbow", *CRITERIA[:5])]
    assert lines[6].split() == ["pick", *map(str, picks)]
    assert sweep.to_frame().isna().sum().tolist() == [0, 0, 1, 1, 1, 0, 0]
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
    with pytest.warns(kf.RangeEdgeWarning, match="max_clusters=6"):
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
    assert (lazy.silhouette_sample, lazy.table["k"].tolist()) == (None, list(range(1, 12)))
    assert lazy.table["silhouette"][3] == pytest.approx(exact.table["silhouette"][3])


def test_xmeans_counts_weights_as_rows_and_keeps_unit_centers():
    assert len(kf.xmeans(np.eye(3), 10, sample_weight=[20, 20, 20]).centers) == 3
    half = np.random.default_rng(0).standard_normal((20, 40))
    result = kf.xmeans(
        np.concatenate([half, -half]), 2, min_clusters=2, metric="cosine", random_state=0
    )
    np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), 1)


def planted(k, d, size, gap, seed, uneven=0.0):
    """Clusters at least `gap` deviations apart. `uneven` varies their sizes and their shapes."""
    rng, middles, side = np.random.default_rng(seed), np.empty((0, d)), 1.6 * gap * k ** (1 / d)
    while len(middles) < k:
        middle, side = rng.uniform(0, side, d), 1.001 * side
        if (np.linalg.norm(middles - middle, axis=1) > gap).all():
            middles = np.vstack([middles, middle])
    sizes = (size * np.exp(rng.uniform(-uneven, uneven, k))).astype(int)
    spreads = np.exp(rng.uniform(-uneven, 0, (k, d))).repeat(sizes, axis=0)
    return middles.repeat(sizes, axis=0) + spreads * rng.standard_normal(spreads.shape)


def unbalanced(seed):
    """Three large, tight clusters, and far from them five small, loose ones."""
    middles = [[0, 0], [9, -1], [5, 5], [88, 9], [88, -9], [97, 0], [106, 9], [106, -9]]
    sizes = [2000] * 3 + [100] * 5
    noise = np.random.default_rng(seed).standard_normal((6500, 2))
    return (
        np.repeat(middles, sizes, axis=0) + noise * np.repeat([0.7] * 3 + [1.8] * 5, sizes)[:, None]
    )


def three_groups(noise=1.0):
    groups = np.repeat([[0, 0], [8, 0], [0, 8]], 300, axis=0)
    return groups + noise * np.random.default_rng(0).standard_normal(groups.shape)


@pytest.mark.parametrize(
    ("k", "d", "size", "gap", "uneven"),
    [
        (2, 2, 15, 8, 0),
        (3, 1, 100, 6, 0),
        (15, 2, 330, 4, 0),
        (50, 2, 100, 5.5, 0),
        (70, 16, 30, 10, 0),
        (4, 500, 20, 30, 0),
        (18, 3, 100, 8, 1),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_the_default_finds_planted_clusters(k, d, size, gap, uneven, seed):
    sweep = kf.choose_k(planted(k, d, size, gap, seed, uneven), random_state=seed)
    assert sweep.best_k == len(sweep.best.centers) == k
    assert sweep.table["k"][-1] >= k + 3
    assert (np.diff(sweep.table["k"]) > 0).all()


def test_the_default_finds_a_grid_and_small_clusters_beside_large_ones():
    assert kf.choose_k(grid(7), random_state=0).best_k == 49
    assert kf.choose_k(unbalanced(0), random_state=0).best_k == 8


NO_CLUSTERS = {
    "a square": lambda rng: rng.random((3000, 2)),
    "a cube in ten columns": lambda rng: rng.random((2000, 10)),
    "a blob": lambda rng: rng.standard_normal((1000, 2)),
    "a long blob": lambda rng: rng.standard_normal((1000, 3)) * [10, 1, 0.1],
    "more columns than rows": lambda rng: rng.standard_normal((60, 500)),
    "heavy tails": lambda rng: rng.standard_t(3, (2000, 2)),
    "skewed": lambda rng: rng.lognormal(size=(2000, 3)),
    "rounded": lambda rng: rng.standard_normal((1000, 2)).round(),
    "a questionnaire": lambda rng: rng.integers(1, 6, (1000, 6)),
    "whole numbers": lambda rng: rng.integers(10, size=(1000, 2)),
    "one column of many rows": lambda rng: rng.random((70_000, 1)),
    "yes or no": lambda rng: rng.integers(2, size=(2000, 8)),
    "logarithms of counts": lambda rng: np.log1p(rng.poisson(3, (2000, 2))),
    "repeated rows": lambda rng: rng.standard_normal((100, 2)).repeat(20, axis=0),
    "equal rows": lambda rng: np.ones((50, 3)),
    "one row": lambda rng: np.ones((1, 3)),
}


@pytest.mark.parametrize("name", NO_CLUSTERS)
def test_the_default_says_one_where_there_are_no_clusters(name):
    assert kf.choose_k(NO_CLUSTERS[name](np.random.default_rng(0)), random_state=0).best_k == 1


def test_uneven_weights_make_no_clusters():
    rng = np.random.default_rng(0)
    X, weights = rng.random((2000, 2)), 1000 * rng.lognormal(size=2000)
    assert kf.choose_k(X, sample_weight=weights, random_state=0).best_k == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_default_on_iris_and_wine(seed):
    wine = datasets.load_wine().data
    assert kf.choose_k((wine - wine.mean(0)) / wine.std(0), random_state=seed).best_k == 3
    assert kf.choose_k(datasets.load_iris().data, random_state=seed).best_k == 2


@pytest.mark.parametrize(
    ("X", "ks", "criterion", "side"),
    [
        (grid(3), range(2, 7), "bic", "largest"),
        (grid(3), range(2, 10), "silhouette", "largest"),
        (grid(3), range(2, 11), "elbow", "largest"),
        (grid(3), range(9, 14), "separation", "smallest"),
        (grid(1, 500), range(2, 6), "separation", "smallest"),
    ],
)
def test_a_choice_at_the_edge_warns(X, ks, criterion, side):
    with pytest.warns(kf.RangeEdgeWarning, match=f"the {side} value") as caught:
        kf.choose_k(X, ks, criterion=criterion, random_state=0)
    assert caught[0].filename == __file__


REDUNDANT = {
    "constant columns": np.column_stack([three_groups(), np.full((900, 2), 7)]),
    "repeated columns": np.tile(three_groups(), 2),
    "derived columns": np.float32(three_groups() @ [[1, 0, 1, 2], [0, 1, 2, -1]]),
    "rounded": three_groups(0.6).round(),
    "rounded to tenths": three_groups(0.3).round() / 10,
    "rounded and repeated": np.tile(three_groups(0.6).round(), 2),
}


@pytest.mark.parametrize("name", REDUNDANT)
def test_columns_that_add_nothing_and_rounding_make_no_clusters(name):
    X = REDUNDANT[name]
    assert len(kf.xmeans(X, 40, random_state=0).centers) == 3
    for criterion in ("bic", "elbow", "separation"):
        options = {"criterion": criterion, "effort": "standard", "random_state": 0}
        assert kf.choose_k(X, range(1, 45), **options).best_k == 3


@pytest.mark.parametrize("seed", range(8))
def test_xmeans_merges_past_a_rise_in_its_score(seed):
    assert len(kf.xmeans(unbalanced(0), 30, random_state=seed).centers) == 8


@pytest.mark.parametrize("form", [np.asarray, lambda X: da.from_array(X, chunks=(20_000, 2))])
def test_a_sample_holds_the_smallest_cluster(form):
    X = np.random.default_rng(0).standard_normal((60_000, 2))
    X[:3] += 3000
    options = {"criterion": "silhouette", "effort": "standard", "silhouette_rows": 2000}
    sweep = kf.choose_k(form(X), range(2, 6), random_state=0, **options)
    assert sweep.best_k == 2
    assert sweep.table["silhouette"][0] == pytest.approx(0.9996, abs=1e-4)
    assert kf.choose_k(form(X), range(2, 4), effort="standard", random_state=0).best_k == 2
    score = kf.silhouette_score(X, np.asarray(sweep.best.labels), sample_size=1000, random_state=0)
    assert score == pytest.approx(0.9996, abs=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sampled_silhouette_has_no_bias_towards_small_clusters(weighted):
    X = unbalanced(0)
    labels = kf.kmeans(X, 30, random_state=0).labels
    weights = 1 + np.arange(len(X)) % 7 if weighted else None
    scores = [
        kf.silhouette_score(X, labels, sample_weight=weights, sample_size=1200, random_state=seed)
        for seed in range(20)
    ]
    exact = kf.silhouette_score(X, labels, sample_weight=weights)
    assert np.mean(scores) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("copies", [1, 10])
def test_the_elbow_stays_when_the_range_reaches_the_distinct_rows(copies):
    X = three_groups(0.5)[::60].repeat(copies, axis=0)
    assert kf.choose_k(X, range(1, 16), criterion="elbow", random_state=0).best_k == 3


def test_the_elbow_sees_two_blobs_from_a_range_that_starts_at_two():
    X = planted(2, 2, 200, 30, 0)
    assert kf.choose_k(X, range(2, 10), criterion="elbow", random_state=0).best_k == 2


@pytest.mark.parametrize("ks", [range(2, 10**12), range(10**30, 1, -1), itertools.count(2)])
def test_an_endless_range_is_refused_at_once(ks):
    with pytest.raises(ValueError, match=r"n_clusters"):
        kf.choose_k(blobs(), ks)


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).standard_normal((500, 200)),
        scipy.sparse.random_array((600, 5000), density=0.004, rng=0),
    ],
)
def test_random_directions_are_one_cluster(X):
    assert (
        kf.choose_k(X, range(1, 9), metric="cosine", effort="standard", random_state=0).best_k == 1
    )


def test_the_rounding_of_unit_rows_makes_no_clusters():
    lengths = np.random.default_rng(0).integers(1, 20, (300, 1))
    X = lengths * np.array([[1.0, 2, 0], [0, 1, 3], [5, 0, 1]])[np.arange(300) % 3]
    assert kf.choose_k(X, metric="cosine", random_state=0).best_k == 3
    assert len(kf.xmeans(X, 10, metric="cosine", random_state=0).centers) == 3


@pytest.mark.parametrize("others", [three_groups()[:, :1] % 2, three_groups(0.5)])
def test_a_column_of_a_few_distant_levels_is_not_taken_for_rounding(others):
    X = np.column_stack([np.repeat([0, 10, 20], 300), others])
    assert kf.choose_k(X, random_state=0).best_k == 3
    assert find_resolution(Data(X)).least_variance == 0
