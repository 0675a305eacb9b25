"""`codebook`, `kmeans_many`, `concat`, one column and `n_nearest`, as users call them."""

import pickle

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import zarr
from support import Sliced, assert_same_result, blobs, small_slabs, unit_rows

import kmeanspp_fast as kf
from kmeanspp_fast import reference

SOURCES = {"array": np.asarray, "file": Sliced, "dask": lambda X: da.from_array(X, (700, -1))}


@pytest.fixture(params=SOURCES)
def source(request, monkeypatch):
    small_slabs(monkeypatch, 1 << 16)
    return SOURCES[request.param]


def cost(X, centers, **options):
    return kf.assign(X, centers, return_distances=True, **options)[1].sum()


def test_nearest_lists_under_cosine(source):
    X, centers = blobs(2000, 12), blobs(40, 12, seed=1)
    expected, squares = reference.nearest_lists(unit_rows(X), unit_rows(centers), 5)
    X[1500], expected[1500], squares[1500] = 0, -1, 0
    found = kf.assign(source(X), centers, n_nearest=5, return_distances=True, metric="cosine")
    np.testing.assert_array_equal(np.asarray(found[0]), expected)
    np.testing.assert_allclose(np.asarray(found[1]), squares, rtol=1e-9)


@pytest.mark.parametrize(("length", "message"), [(0, "at least 1"), (4, "only 3 centers")])
def test_a_bad_n_nearest(length, message):
    with pytest.raises(ValueError, match=message):
        kf.assign(np.eye(3), np.eye(3), n_nearest=length)
    with pytest.raises(ValueError, match=message):
        kf.Clustering.from_centers(np.eye(3)).predict(np.eye(3), n_nearest=length)


# One column


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series, da.from_array, zarr.array])
def test_a_vector_is_one_column(form):
    x = np.random.default_rng(0).lognormal(size=300)
    result = kf.kmeans(form(x), 6)
    np.testing.assert_allclose(result.centers, reference.best_on_a_line(x, 6))
    np.testing.assert_array_equal(result.breaks.searchsorted(x), np.asarray(result.labels))
    np.testing.assert_array_equal(np.asarray(result.predict(form(x))), np.asarray(result.labels))
    with pytest.raises(ValueError, match="2-D"):
        kf.KMeans(6).fit(form(x))


def test_one_column_from_any_source_and_in_a_sweep(source):
    x, weights = np.random.default_rng(0).lognormal(size=(2, 20_000))
    x = x.round(1)[:, None]
    result = kf.kmeans(source(x), 5, sample_weight=weights, scale=True)
    np.testing.assert_allclose(result.centers, reference.best_on_a_line(x[:, 0], 5, weights))
    sweep = kf.choose_k(source(x), [5], silhouette_rows=100, sample_weight=weights)
    np.testing.assert_allclose(sweep[5].centers, result.centers)


def test_another_init_means_lloyd_from_there():
    x, start = np.array([0.0, 1, 10, 11, 20, 21]), [0, 1, 15]
    assert kf.kmeans(x, 3, init=start).inertia == 101
    assert kf.kmeans(x, 3).inertia == 1.5
    assert kf.kmeans(blobs(), 3).breaks is None


def test_a_break_belongs_to_the_cluster_below_it():
    column = pd.Series(np.random.default_rng(0).standard_normal(500), name="a")
    result = kf.kmeans(column, 40)
    np.testing.assert_array_equal(result.predict(result.breaks), np.arange(39))
    np.testing.assert_array_equal(result.predict(column.to_frame().assign(b=1)), result.labels)


def test_one_column_with_few_distinct_values():
    with pytest.warns(kf.FewDistinctRowsWarning, match="only 2"):
        result = kf.kmeans([5, 3, 5, 3, 9], 4, sample_weight=[1, 1, 1, 1, 0])
    assert result.centers.ravel().tolist() == [3, 5, 5, 5]


# Many problems


@pytest.mark.parametrize("n_rows", [60, 6000])
@pytest.mark.parametrize("d", [1, 4])
def test_a_problems_result_depends_on_its_rows_its_place_and_the_seed(n_rows, d):
    stacked = blobs(n_rows, 6 * d, spread=4).reshape(n_rows, 6, d).swapaxes(0, 1)
    results = kf.kmeans_many(stacked, 5, random_state=0, n_threads=3)
    assert results.labels.shape == (6, n_rows)
    np.testing.assert_array_equal(results.predict(stacked), results.labels)
    others = [stacked[3, :9], pd.DataFrame(stacked[1]), *stacked[2:4].copy()]
    again = kf.kmeans_many(others, 5, random_state=0, n_threads=1)
    for number in (1, 2, 3):
        assert_same_result(again[number], pickle.loads(pickle.dumps(results))[number])
        assert again[number].inertia == pytest.approx(cost(stacked[number], again.centers[number]))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, ml_dtypes.bfloat16, ">f4", bool])
def test_many_problems_in_any_dtype(dtype):
    stacked = np.random.default_rng(0).integers(3, size=(4, 50, 6)).astype(dtype)
    expected = kf.kmeans_many(stacked.astype(np.float32), 3, random_state=0)
    np.testing.assert_array_equal(
        kf.kmeans_many(stacked, 3, random_state=0).centers, expected.centers, strict=True
    )


def test_many_problems_with_other_options():
    stacked = blobs(600, 4).reshape(3, 200, 4)
    results = kf.kmeans_many(stacked, 4, init=stacked[:, :4], metric="cosine")
    assert_same_result(results[2], kf.kmeans(stacked[2], 4, init=stacked[2, :4], metric="cosine"))
    lists = results.predict([scipy.sparse.csr_array(X) for X in stacked], n_nearest=2)
    np.testing.assert_array_equal(lists[2], results[2].predict(stacked[2], n_nearest=2))


@pytest.mark.parametrize("n_rows", [30, 20_000])
@pytest.mark.parametrize("d", [1, 3])
def test_an_error_names_its_problem(n_rows, d):
    stacked, weights = blobs(4 * n_rows, d).reshape(4, n_rows, d), np.ones((4, n_rows))
    weights[3, 7] = -1
    with pytest.raises(ValueError, match=r"problem 3: sample_weight is negative .* row 7"):
        kf.kmeans_many(stacked, 3, sample_weight=weights)
    with pytest.raises(ValueError, match="problem 1: X has too few rows"):
        kf.kmeans_many([stacked[0], stacked[1, :2]], 3)
    stacked[1] = 5
    with pytest.warns(kf.FewDistinctRowsWarning, match="problem 1 has only 1"):
        results = kf.kmeans_many(stacked, 3)
    stacked[2, 11, 0] = np.nan
    for call in (lambda: kf.kmeans_many(stacked, 3), lambda: results.predict(stacked)):
        with pytest.raises(ValueError, match=r"problem 2: X has a missing value .* row 11"):
            call()
    with pytest.raises(ValueError, match="call kmeans_many"):
        kf.kmeans(stacked, 3)


def test_many_tables_are_matched_by_name():
    table = pd.DataFrame({"a": [0.0, 10], "b": [10.0, 0]})
    turned = table[["b", "a"]]
    assert kf.assign([table], [turned])[0].tolist() == [0, 1]
    assert kf.kmeans_many([table], 2, init=[turned]).labels[0].tolist() == [0, 1]
    with pytest.raises(ValueError, match="problem 0: sample_weight's index"):
        kf.kmeans_many([table], 2, sample_weight=pd.Series([1, 2])[::-1])
    vectors = pd.DataFrame({"e": list(blobs(d=3)), "x": blobs(d=1, seed=1)[:, 0]})
    result = kf.kmeans_many(iter([vectors]), 3, random_state=0)[0]
    np.testing.assert_array_equal(result.predict(vectors[["x", "e"]]), result.labels)
    assert result.to_frame().columns[-2:].tolist() == ["e[2]", "x"]


@pytest.mark.parametrize("d", [1, 3])
def test_a_problem_whose_distances_underflow_is_refused(d):
    with pytest.raises(ValueError, match="problem 1: squared distances underflow"):
        kf.kmeans_many([np.zeros((9, d)), blobs(50, d) * 1e-200], 3)


# Large codebooks

WIDE = blobs(9000, 100, 50, np.float32, spread=6)
TRAINED, UNSEEN = WIDE[:7000], WIDE[7000:]


def test_each_effort_suits_unseen_rows_better():
    flat = kf.kmeans(TRAINED, 400, init=TRAINED[:400], max_iter=10)
    fast, standard, best = (
        cost(UNSEEN, kf.codebook(TRAINED, 400, effort=effort, random_state=0))
        for effort in ("fast", "standard", "best")
    )
    assert best < standard < cost(UNSEEN, flat.centers) > 0.99 * fast


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_codebook_is_repeatable_and_leaves_out_rows_without_weight(metric):
    X, weights = TRAINED.copy(), np.arange(7000) % 3
    X[::3] = 1e6
    options = {"sample_weight": weights, "metric": metric, "random_state": 0}
    centers = kf.codebook(X, 400, n_threads=1, **options)
    events = []
    again = kf.codebook(X, 400, n_threads=3, progress=events.append, **options)
    np.testing.assert_array_equal(again, centers)
    distances = kf.assign(X, centers, metric=metric, return_distances=True)[1]
    assert events[-1].inertia == pytest.approx(weights @ distances, rel=0.05)
    assert len(np.unique(centers, axis=0)) == 400
    assert np.abs(centers).max() < 100
    assert np.allclose(np.linalg.norm(centers, axis=1), 1) == (metric == "cosine")


@pytest.mark.parametrize("scale", [1e-30, 1e20])
def test_a_codebook_does_not_depend_on_units_or_on_one_large_column(scale):
    X = TRAINED.astype(np.float64)
    X[:, 0] = 1e7 * (np.arange(7000) % 4)
    centers = kf.codebook(scale * (X + 1e9), 400, random_state=0) / scale - 1e9
    assert cost(X, centers) < 1.03 * kf.kmeans(X, 400, init=X[:400], max_iter=10).inertia


def test_a_codebook_from_any_source_keeps_a_small_far_group(source):
    X = TRAINED.copy()
    X[5000:5003] += 1e4
    assert cost(X[5000:5003], kf.codebook(source(X), 400, random_state=0)) < 1e5


@pytest.mark.parametrize("effort", ["standard", "best"])
def test_a_codebook_finds_tight_groups(effort):
    rng = np.random.default_rng(0)
    groups = rng.standard_normal((250, 128))
    X = groups[rng.integers(250, size=6000)] + 0.05 * rng.standard_normal((6000, 128))
    centers = kf.codebook(X, 300, effort=effort, random_state=0)
    assert (kf.assign(groups, centers, return_distances=True)[1] < 1).mean() > 0.99


def test_heavy_rows_do_not_make_equal_centers():
    weights = np.random.default_rng(0).lognormal(0, 3, len(TRAINED))
    centers = kf.codebook(TRAINED, 400, sample_weight=weights, random_state=0)
    assert len(np.unique(centers, axis=0)) == 400


def test_a_codebook_of_repeated_rows():
    X = TRAINED[np.arange(7000) % 450]
    assert len(np.unique(kf.codebook(X, 400, random_state=0), axis=0)) == 400
    with pytest.warns(kf.FewDistinctRowsWarning, match="only 450"):
        assert cost(X, kf.codebook(X, 500, random_state=0)) == 0


# Shards


def test_shards_act_as_their_rows_joined(tmp_path, monkeypatch):
    small_slabs(monkeypatch, 1 << 14)
    X = blobs(3000, dtype=np.float32).round()
    np.save(tmp_path / "shard.npy", X[900:1000])
    mapped = np.load(tmp_path / "shard.npy", mmap_mode="r")
    shards = [X[:900], X[:0], mapped, zarr.array(X[1000:2500], chunks=(400, 5))]
    joined = kf.concat([*shards, X[2500:].astype(np.int8)])
    assert np.shares_memory(joined[10:20], X)
    np.testing.assert_array_equal(joined[850:2600], X[850:2600], strict=True)
    result = kf.kmeans(joined, 6, random_state=0)
    np.testing.assert_array_equal(result.labels, reference.assign(X, result.centers))
    with pytest.raises(ValueError, match=r"pass concat\(X\)"):
        kf.kmeans([mapped, mapped], 6)
    with pytest.raises(ValueError, match=r"shard 1 has shape \(3000, 2\)"):
        kf.concat([X, X[:, :2]])
