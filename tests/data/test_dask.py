"""Dask arrays, on the threaded scheduler and on a real cluster of two processes."""

import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from support import assert_same_result, blobs, run_python

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._data.opening import open_source
from kmeanspp_fast._ops.draws import draw_by_distance

X = blobs(40_000, 6, 12, spread=2)
WEIGHTS = np.arange(len(X)) % 3 * (np.arange(len(X)) > 9000)


def unknown_sizes(array):
    padded = da.from_array(np.concatenate([array, array[:500]]), chunks=7000)
    return padded[da.arange(len(padded), chunks=7000) < len(array)]


LAYOUTS = {
    "one chunk": lambda: da.from_array(X, chunks=-1),
    "ragged and empty": lambda: da.from_array(X, chunks=((0, 1, 8999, 0, 2, 30_998, 0), (6,))),
    "split columns": lambda: da.from_array(X, chunks=(3000, 4)),
    "unknown sizes": lambda: unknown_sizes(X),
    "frame": lambda: dd.from_pandas(pd.DataFrame(X), npartitions=3),
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("weights", [None, WEIGHTS, unknown_sizes(WEIGHTS * 1e200)])
def test_given_centers_give_the_labels_of_memory(layout, weights):
    start = np.concatenate([X[:7], X[:1] + 1e3])  # the last is refilled
    result = kf.kmeans(LAYOUTS[layout](), 8, init=start, max_iter=6, sample_weight=weights)
    expected = kf.kmeans(X, 8, init=start, max_iter=6, sample_weight=dask.compute(weights)[0])
    assert isinstance(result.labels, da.Array)
    np.testing.assert_array_equal(result.labels.compute(), expected.labels, strict=True)
    np.testing.assert_array_equal(result.sizes, expected.sizes)
    np.testing.assert_allclose(result.centers, expected.centers, rtol=1e-14)
    assert result.inertia == pytest.approx(expected.inertia)
    assert "40,000 x 6" in repr(result)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("effort", ["fast", "standard"])
def test_default_fits_are_good_and_do_not_depend_on_the_scheduler(layout, effort):
    options = {"effort": effort, "sample_weight": WEIGHTS, "n_init": 3, "random_state": 0}
    result = kf.kmeans(LAYOUTS[layout](), 12, **options)
    assert result.inertia == pytest.approx(WEIGHTS @ reference.nearest(X, result.centers)[1])
    assert result.inertia < 1.15 * kf.kmeans(X, 12, **options).inertia
    with dask.config.set(scheduler="synchronous"):
        assert_same_result(result, kf.kmeans(LAYOUTS[layout](), 12, **options))


def test_the_default_seeding_is_parallel():
    lazy = LAYOUTS["split columns"]()
    assert_same_result(
        kf.kmeans(lazy, 20, random_state=0), kf.kmeans(lazy, 20, init="k-means||", random_state=0)
    )


def test_seeding_assigning_and_the_estimator():
    lazy = LAYOUTS["ragged and empty"]()
    centers, indices = kf.kmeans_plusplus(lazy, 20, sample_weight=WEIGHTS, random_state=0)
    np.testing.assert_array_equal(centers, X[indices])
    assert WEIGHTS[indices].all()
    labels, distances = kf.assign(lazy, centers, return_distances=True)
    expected = reference.nearest(X, centers)
    centers[:] = 0  # must not reach the lazy results
    np.testing.assert_allclose(dask.compute(labels, distances), expected)

    model = kf.KMeans(5, metric="cosine", random_state=0).fit(LAYOUTS["unknown sizes"]())
    np.testing.assert_array_equal(model.predict(lazy).compute(), model.labels_.compute())
    np.testing.assert_array_equal(model.transform(lazy).compute(), model.transform(X))
    assert model.score(lazy) == pytest.approx(-model.inertia_)


def test_the_callers_array_is_left_alone():
    lazy = unknown_sizes(X)
    kf.assign(lazy, X[:3])
    assert np.isnan(lazy.shape[0])


def test_bad_weights_are_placed():
    lazy, weights = LAYOUTS["split columns"](), np.ones(len(X))
    with pytest.raises(ValueError, match="zero for every row"):
        kf.kmeans(lazy, 3, sample_weight=da.zeros(len(X)))
    with pytest.raises(ValueError, match=r"shape \(5,\)"):
        kf.kmeans(lazy, 3, sample_weight=da.ones(5))
    weights[33_333] = -1
    with pytest.raises(ValueError, match=r"negative \(-1\) at row 33333"):
        kf.kmeans(lazy, 3, sample_weight=da.from_array(weights, chunks=999))


def test_tasks_use_one_thread_and_return_little():
    source = open_source(da.from_array(blobs(200_000, 6), chunks=(50_000, 6)))
    source.use_threads(None, 100)
    assert source.scan(lambda chunk: chunk.n_threads, max) == 1
    sizes = []

    def scheduler(graph, keys, **options):
        result = dask.get(graph, keys)
        sizes.append(len(pickle.dumps(result)))
        return result

    with dask.config.set(scheduler=scheduler):
        kf.kmeans(source.given, 5, init=X[:5], max_iter=3)
        assert max(sizes) < 2000
        kf.kmeans(source.given, 5, random_state=0)
        assert max(sizes) < source.given.nbytes / 3


def test_on_a_cluster(cluster):
    lazy = da.from_array(X, chunks=(5000, 6))
    expected = kf.kmeans(lazy, 12, metric="cosine", random_state=0)
    spoiled = X.copy()
    spoiled[39_000, 4] = np.nan
    with cluster.as_current(), dask.config.set(scheduler=cluster):
        assert_same_result(kf.kmeans(lazy, 12, metric="cosine", random_state=0), expected)
        with pytest.raises(ValueError, match=r"missing value \(NaN\) at row 39000, column 4"):
            kf.kmeans(da.from_array(spoiled, chunks=(5000, 6)), 12)


def die_once(block, flag, block_id=None):
    """End the worker in the middle of a pass, the first time that the flag is up."""
    if block_id[0] == 5 and os.path.exists(flag):
        os.remove(flag)
        os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
    return block


def test_a_killed_worker_changes_nothing(cluster, tmp_path):
    flag = tmp_path / "flag"
    lazy = da.from_array(X, chunks=(5000, 6)).map_blocks(die_once, str(flag), meta=X[:0])
    with dask.config.set(scheduler=cluster):
        expected = kf.kmeans(lazy, 12, random_state=0)
        before = set(cluster.run(os.getpid).values())
        result = kf.kmeans(
            lazy, 12, random_state=0, progress=lambda event: event.step == 0 and flag.touch()
        )
        assert not flag.exists()
        assert set(cluster.run(os.getpid).values()) != before
        assert_same_result(result, expected)


def test_pickles_hold_plain_labels():
    lazy = LAYOUTS["split columns"]()
    for fitted, name in ((kf.kmeans(lazy, 3), "labels"), (kf.KMeans(3).fit(lazy), "labels_")):
        stored = pickle.dumps(fitted)
        assert b"kmeanspp_fast." not in stored
        assert b"dask" not in stored
        np.testing.assert_array_equal(getattr(pickle.loads(stored), name), getattr(fitted, name))
        assert isinstance(getattr(fitted, name), da.Array)


def test_frames_keep_their_names():
    table = pd.DataFrame(X[:900], columns=list("abcdef")).astype({"b": "float32"})
    lazy = dd.from_pandas(table, npartitions=3)
    for estimator in (kf.KMeans, kf.MiniBatchKMeans):
        model = estimator(3, random_state=0).fit(lazy)
        assert model.feature_names_in_.tolist() == list("abcdef")
        with pytest.raises(ValueError, match="same order"):
            model.predict(lazy[list("fedcba")])
    assert kf.silhouette_score(lazy, model.labels_) == kf.silhouette_score(table, model.labels_)
    table.loc[800, "e"] = np.nan
    with pytest.raises(ValueError, match="at row 800, column 'e'"):
        kf.kmeans(dd.from_pandas(table, npartitions=3), 3)
    with pytest.raises(TypeError, match="column 'name'"):
        kf.kmeans(lazy.assign(name="text"), 3)


def test_with_query_planning():
    script = """
        import pickle, dask.array as da, numpy as np, kmeanspp_fast as kf
        X, weights = np.random.default_rng(0).random((3000, 4)), np.arange(3000) % 3
        lazy = da.from_array(X, chunks=(700, 3))
        assert hasattr(lazy, "expr")
        for rows, w in ((lazy, weights), ((lazy + 0).persist(), da.from_array(weights, 900))):
            result = kf.kmeans(rows, 5, init=X[:5], sample_weight=w)
            expected = kf.kmeans(X, 5, init=X[:5], sample_weight=weights).labels
            assert isinstance(result.labels, da.Array)
            assert (result.labels.compute() == expected).all()
            assert (result.labels[5:9] + 1).compute().tolist() == (expected[5:9] + 1).tolist()
            assert (pickle.loads(pickle.dumps(result)).labels == expected).all()
        model = kf.KMeans(5).fit(lazy)
        assert (model.transform(lazy).compute() == model.transform(X)).all()
        assert kf.silhouette_score(lazy, model.labels_) == kf.silhouette_score(X, model.predict(X))
        assert (kf.assign(X, lazy[:3]) == kf.assign(X, X[:3])).all()
        print(kf.choose_k(lazy, [2], effort="fast").best)
    """
    assert "3,000 x 4 into 2" in run_python(script, DASK_ARRAY__QUERY_PLANNING="True")


def test_an_xarray_of_a_dask_array_stays_lazy():
    labels = kf.assign(xr.DataArray(X).chunk(9000), X[:5])
    assert isinstance(labels, da.Array)
    np.testing.assert_array_equal(labels, kf.assign(X, X[:5]))


def test_a_pass_for_the_total_changes_no_law(monkeypatch):
    """Each block then draws only its own share."""
    monkeypatch.setattr("kmeanspp_fast._ops.draws.MAX_SURPLUS_BYTES", 0)
    source = open_source(da.from_array(X, chunks=5000), WEIGHTS)
    draws = draw_by_distance(source, [Data(X[:1])], 20_000, 0)
    picked, _, places = draws.finish()
    masses = WEIGHTS * reference.nearest(X, X[:1])[1]
    expected = 20_000 * masses.reshape(8, -1).sum(axis=1) / masses.sum()
    found = np.bincount(picked.indices[places] // 5000, minlength=8)
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected)).all()


def test_a_series_of_vectors():
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(pd.Series(list(X[:900])), npartitions=3)
    np.testing.assert_array_equal(kf.assign(lazy, X[:5]), kf.assign(X[:900], X[:5]))
