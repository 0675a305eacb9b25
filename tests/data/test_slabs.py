"""Sources that are read in slabs: HDF5, Zarr, and anything else that can be sliced."""

import itertools
import pickle
import sys
import warnings

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Sliced, blobs, problems, run_python, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.opening import open_source
from kmeanspp_fast._seeding import METHODS


@pytest.fixture(autouse=True)
def slabs_of_64_kb(monkeypatch):
    small_slabs(monkeypatch, 1 << 16)


@pytest.fixture(params=["hdf5", "zarr", "big-endian map", "plain"])
def store(request, tmp_path):
    def save(X):
        if request.param == "hdf5":
            file = pytest.importorskip("h5py").File(tmp_path / "X.h5", "w")
            request.addfinalizer(file.close)
            return file.create_dataset("X", data=X, chunks=(700, 3), compression="lzf")
        if request.param == "zarr":
            return zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(4500, X.shape[1]))
        if request.param == "plain":
            return Sliced(X)
        X.astype(X.dtype.newbyteorder(">")).tofile(tmp_path / "X")
        return np.memmap(tmp_path / "X", X.dtype.newbyteorder(">"), "r", shape=X.shape)

    return save


def assert_like_memory(result, expected):
    np.testing.assert_array_equal(result.labels, expected.labels, strict=True)
    np.testing.assert_array_equal(result.sizes, expected.sizes)
    np.testing.assert_allclose(result.centers, expected.centers, rtol=1e-15, atol=0)
    assert result.inertia == pytest.approx(expected.inertia, rel=1e-9, abs=0)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_files_give_the_results_of_memory(store, dtype):
    X, weights = (10 * blobs(12_000, 6, spread=3)).astype(dtype), np.arange(12_000) % 4
    source, options = store(X), {"init": X[:9], "sample_weight": weights, "max_iter": 12}
    result, expected = kf.kmeans(source, 9, **options), kf.kmeans(X, 9, **options)
    assert_like_memory(result, expected)
    assert (result.n_iter, result.converged) == (expected.n_iter, expected.converged)
    np.testing.assert_array_equal(
        kf.assign(source, X[:5], return_distances=True), kf.assign(X, X[:5], return_distances=True)
    )
    centers, indices = kf.kmeans_plusplus(source, 30, sample_weight=weights, random_state=0)
    np.testing.assert_array_equal(centers, X[indices])
    assert weights[indices].all()
    assert len(set(indices)) == 30


@settings(max_examples=40)
@given(problems(20, 40), st.booleans())
def test_any_problem_gives_the_result_of_memory(problem, weighted):
    X, start, rng = problem
    options = {"n_clusters": min(len(start), len(X)), "init": start[: len(X)], "max_iter": 5}
    if weighted:
        options["sample_weight"] = np.append(np.sort(rng.integers(3, size=len(X) - 1)), 1)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        small_slabs(patch, X.nbytes // 5)
        assert_like_memory(kf.kmeans(Sliced(X), **options), kf.kmeans(X, **options))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_seeding_works(method, metric):
    X, weights = blobs(9000, 4), np.arange(9000) >= 5000
    X[:5000] += 1e4
    options = {"sample_weight": weights, "metric": metric, "random_state": 0}
    centers = kf.init_centers(Sliced(X), 6, method, **options)
    assert np.unique(centers, axis=0).shape == (6, 4)
    assert np.abs(centers).max() < 100
    result = kf.kmeans(Sliced(X), 6, init=method, **options)
    np.testing.assert_array_equal(result.labels, kf.assign(X, result.centers, metric=metric))
    assert result.converged


@pytest.mark.parametrize(("effort", "slack"), [("fast", 1.03), ("standard", 1.02), ("best", 1.0)])
def test_costs_match_memory_even_with_far_rows(effort, slack):
    X = blobs(60_000, 5, 40)
    X[[7, 30_000, 59_999]] *= [[1e3], [1e6], [1e9]]
    result = kf.kmeans(Sliced(X), 20, effort=effort, n_init=3, random_state=0)
    labels, distances = reference.nearest(X, result.centers)
    np.testing.assert_array_equal(result.labels, labels)
    assert result.inertia == pytest.approx(distances.sum())
    costs = [kf.kmeans(X, 20, random_state=seed).inertia for seed in range(5)]
    assert result.inertia < slack * np.mean(costs)


def assert_sequential(source):
    """Single rows apart, each read starts where the last one ended, or at the top."""
    reads = [(first, end) for first, end in source.reads if end > first + 1]
    assert len(source.reads) - len(reads) <= 1
    assert all(first in (0, last) for (_, last), (first, _) in itertools.pairwise(reads))


@pytest.mark.parametrize("trials", [1, None])
@pytest.mark.parametrize(("d", "k"), [(2, 300), (40, 100)])
def test_seeding_takes_at_most_three_passes(d, k, trials):
    X = blobs(100_000, d, 50, np.float32)
    source = Sliced(X)
    centers, _ = kf.kmeans_plusplus(source, k, n_local_trials=trials, random_state=0)
    assert source.passes < 3.001
    assert_sequential(source)
    expected, _ = kf.kmeans_plusplus(X, k, n_local_trials=trials, random_state=0)
    costs = [kf.assign(X, C, return_distances=True)[1].sum() for C in (centers, expected)]
    assert costs[0] < 1.06 * costs[1]


def test_a_fast_fit_takes_at_most_four_passes():
    source = Sliced(blobs(100_000, 8, 50))
    kf.kmeans(source, 30, effort="fast", random_state=0)
    assert source.passes <= 4
    assert_sequential(source)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_pass_serves_several_steps(weighted, metric, monkeypatch):
    small_slabs(monkeypatch, 1 << 19)
    X = np.random.default_rng(0).standard_normal((40_000, 12), np.float32)
    weights = 1e30 * (np.arange(len(X)) % 3) if weighted else None
    options = {"sample_weight": weights, "metric": metric, "random_state": 0}
    events, source = [], Sliced(X)
    result = kf.kmeans(source, 30, progress=events.append, **options)
    assert result.converged
    assert (np.diff([event.inertia for event in events if event.stage == "lloyd"]) <= 0).all()
    np.testing.assert_array_equal(result.labels, kf.assign(X, result.centers, metric=metric))
    assert kf.kmeans(X, 30, init=result.centers, **options).n_iter <= 3
    monkeypatch.setattr("kmeanspp_fast._refine.working_set.PLAIN_PASSES", 300)
    plain = kf.kmeans(Sliced(X), 30, **options)
    assert result.n_iter < plain.n_iter / 3
    assert result.inertia < 1.002 * plain.inertia


def test_slabs_are_whole_stored_chunks():
    source = Sliced(blobs(30_000, 4))
    source.chunks = (777, 2)
    kf.assign(source, source.array[:3])
    assert len(source.reads) > 5
    assert all(first % 777 == 0 for first, _ in source.reads)


def test_a_small_source_is_read_once(monkeypatch):
    monkeypatch.undo()
    source = Sliced(blobs())
    result = kf.kmeans(source, 4, random_state=0)
    assert (source.passes, result.inertia) == (1, kf.kmeans(blobs(), 4, random_state=0).inertia)


@pytest.mark.parametrize("init", ["k-means++", "k-means||", "random", "first"])
@pytest.mark.parametrize("effort", ["fast", "standard"])
def test_few_distinct_rows(init, effort):
    X = np.eye(3)[np.arange(20_000) % 3]
    with pytest.warns(kf.FewDistinctRowsWarning, match="only 3"):
        assert kf.kmeans(Sliced(X), 7, init=init, effort=effort, random_state=0).inertia == 0


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (np.nan, {}, "missing value .* at row 19000, column 0"),
        (1e200, {}, "overflow.* at row 19000, column "),
        (np.inf, {"metric": "cosine"}, "infinite value .* at row 19000, column 0"),
    ],
)
def test_faults_are_placed_in_the_whole(value, options, message):
    X = blobs(20_000, 3)
    X[19_000] = value
    for call in (kf.kmeans, kf.kmeans_plusplus, lambda X, k, **o: kf.assign(X, np.eye(3), **o)):
        with pytest.raises(ValueError, match=message):
            call(Sliced(X), 3, **options)


def test_what_needs_memory_is_refused():
    with pytest.raises(ValueError, match="'hartigan' moves one row at a time"):
        kf.kmeans(Sliced(blobs()), 3, algorithm="hartigan")
    with pytest.raises(ValueError, match="'manhattan' needs X in memory"):
        kf.kmeans_plusplus(Sliced(blobs()), 3, metric="manhattan")


def test_the_estimator(store):
    X = blobs(10_000)
    source = store(X)
    model = pickle.loads(pickle.dumps(kf.KMeans(6, random_state=0).fit(source)))
    np.testing.assert_array_equal(model.predict(source), model.labels_)
    np.testing.assert_array_equal(model.transform(source), model.transform(X))
    assert model.score(source) == pytest.approx(-model.inertia_)
    assert model.n_features_in_ == 5


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA counts mappings only on Linux")
@pytest.mark.parametrize("opening", ["np.load(path, 'r')", "Reader()"])
def test_a_file_larger_than_the_heap_may_be(tmp_path, opening):
    """The heap may grow by 256 MB and 48 bytes a row, and the file has 512 MB."""
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (1_000_000, 128))
    for first in range(0, len(X), 50_000):
        X[first : first + 50_000] = blobs(50_000, 128, 20, np.float32) if not first else X[:50_000]
    X.flush()
    script = f"""
        import os, resource, numpy as np, kmeanspp_fast as kf
        path = {str(tmp_path / "X.npy")!r}
        class Reader:
            shape, dtype = (1_000_000, 128), np.dtype("f4")
            def __getitem__(self, rows):
                return np.array(np.load(path, "r")[rows])
        kf.kmeans(np.random.default_rng(0).random((5000, 9)), 9)
        used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
        if "asan" not in os.environ.get("LD_PRELOAD", ""):
            resource.setrlimit(resource.RLIMIT_DATA, (used + 304_000_000,) * 2)
        print(kf.kmeans({opening}, 500, max_iter=2, random_state=0).sizes.sum())
    """
    assert run_python(script) == "1000000"
    (tmp_path / "X.npy").unlink()


def test_zarr_chunks_of_unequal_sizes():
    X = blobs(9000, 4)
    with zarr.config.set({"array.rectilinear_chunks": True}):
        stored = zarr.create_array(
            {}, shape=X.shape, dtype=X.dtype, chunks=[[1, 999, 5000, 3000], [4]]
        )
        stored[:] = X
        assert_like_memory(kf.kmeans(stored, 5, init=X[:5]), kf.kmeans(X, 5, init=X[:5]))
        assert open_source(stored).starts == [0, 1000, 6000, 9000]
