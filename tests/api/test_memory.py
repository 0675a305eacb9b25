"""Peak extra memory, as tracemalloc sees it: NumPy makes nearly all the kernels' allocations."""

import sys
import tracemalloc

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr
from support import run_python

import kmeanspp_fast as kf
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._data.opening import open_source

MB = 1 << 20


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def pixels(n, d):
    return np.random.default_rng(0).integers(256, size=(n, d), dtype=np.uint8)


@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(4_000_000, 3, 64), (3_000_000, 6, 512), (1_000_000, 16, 2048), (300_000, 512, 8)],
)
def test_a_fit_of_bytes_stays_within_the_promise(n, d, k):
    X = pixels(n, d)
    peak = peak_bytes(lambda: kf.kmeans(X, k, n_init=2, max_iter=2, random_state=0))
    assert 4 * n < peak < X.nbytes + 48 * n + 64 * MB


@pytest.mark.parametrize(("n", "d", "k"), [(4_000_000, 3, 64), (200_000, 128, 2048)])
def test_copies_of_weighted_floats_stay_within_the_promise(n, d, k):
    """Boxes sort the weights too; groups keep packed rows, past centres and bounds."""
    X, weights = pixels(n, d).astype(np.float32), np.arange(n) % 3 + 1.0
    options = {"init": "random", "n_init": 2, "max_iter": 2, "sample_weight": weights}
    assert peak_bytes(lambda: kf.kmeans(X, k, **options)) < X.nbytes + 48 * n + 64 * MB


@pytest.mark.parametrize("k", [8, 256])
def test_many_threads_share_the_room_with_the_strategy(k):
    X = pixels(n := 150_000, 512)
    start = X[:k].astype(np.float32)
    peak = peak_bytes(lambda: kf.kmeans(X, k, init=start, max_iter=2, n_threads=200))
    assert peak < X.nbytes + 48 * n + 64 * MB


@pytest.mark.parametrize("d", [3, 4])
def test_a_fit_of_rows_that_just_merge_stays_within_the_promise(d):
    X = pixels(n := 8_000_000, d)
    X[1::5], X[3::5] = X[::5], X[2::5]
    peak = peak_bytes(lambda: kf.kmeans(X, 64, n_init=2, max_iter=2, random_state=0))
    assert peak < X.nbytes + 48 * n + 64 * MB


@pytest.mark.parametrize("repeating", [False, True])
def test_the_two_searches_of_the_best_effort_share_the_memory(repeating):
    X = pixels(n := 5_000_000, 4)
    X = X[np.arange(n) * 3 // 5] if repeating else X
    options = {"effort": "best", "max_iter": 2, "progress": lambda e: e.stage == "breathing"}
    assert peak_bytes(lambda: kf.kmeans(X, 32, **options)) < X.nbytes + 48 * n + 64 * MB


@pytest.mark.parametrize("trials", [1, None])
def test_seeding_takes_under_16_bytes_a_row(trials):
    X = pixels(2_000_000, 8)
    peak = peak_bytes(lambda: kf.kmeans_plusplus(X, 200, n_local_trials=trials, random_state=0))
    assert 8 * len(X) < peak < 16 * len(X)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32])
def test_assign_does_not_copy(dtype):
    X = np.asfortranarray(pixels(200_000, 64), dtype)
    assert peak_bytes(lambda: kf.assign(X, X[:20] / np.float64(3))) < 2 * MB


def test_sparse_input_is_never_made_dense():
    X = scipy.sparse.random_array((50_000, 20_000), density=2e-4, rng=0)  # 8 GB if dense
    assert peak_bytes(lambda: kf.kmeans(X, 10, random_state=0)) < 40 * MB


def test_an_allocation_that_fails_is_a_memory_error():
    X = np.broadcast_to(np.float32(1), (1 << 46, 2))
    for call in (kf.kmeans, kf.kmeans_plusplus):
        with pytest.raises(MemoryError):
            call(X, 2)


def test_very_wide_rows():
    X = pixels(200, 400_000)
    peak = peak_bytes(lambda: kf.kmeans(X, 2, max_iter=2, random_state=0, n_threads=8))
    assert peak < X.nbytes + 64 * MB + 80 * 2 * X.shape[1] * 4


def test_refilling_among_many_copies():
    X = pixels(6_000_000, 3) & 128
    start = np.random.default_rng(0).random((32, 3)) * 255
    with pytest.warns(kf.FewDistinctRowsWarning):
        assert peak_bytes(lambda: kf.kmeans(X, 32, init=start)) < X.nbytes + 48 * len(X) + 64 * MB


def test_sparse_values_are_not_widened_to_float64():
    X = scipy.sparse.csr_array(pixels(20_000, 1000) // 240)
    assert peak_bytes(lambda: kf.assign(X, np.full((2, 1000), 0.1))) < 5 * X.nnz


@pytest.mark.parametrize(
    "form",
    [
        lambda X: pd.concat([pd.Series(column) for column in X.T], axis=1),
        lambda X: X.astype(ml_dtypes.bfloat16),
        lambda X: pl.DataFrame({"v": X}),
        lambda X: pa.FixedSizeListArray.from_arrays(pa.array(X.ravel()), X.shape[1]),
        xr.DataArray,
    ],
)
def test_other_containers_are_read_in_place(form):
    values = pixels(200_000, 64).astype(np.float32)
    X = form(values)
    kf.assign(X, values[:2])  # imports
    assert peak_bytes(lambda: kf.assign(X, values[:20])) < 2 * MB
    assert isinstance(open_source(X), Data)


def test_a_sparse_frame_is_never_made_dense():
    towns = pd.Series(np.random.default_rng(0).integers(3000, size=40_000))
    X = pd.get_dummies(towns, sparse=True)  # 120 MB if dense
    assert peak_bytes(lambda: kf.kmeans(X, 5, max_iter=2, random_state=0)) < 16 * MB


@pytest.mark.parametrize("call", [kf.kmeans_plusplus, lambda X, k: kf.KMeans(k, max_iter=1).fit(X)])
def test_dask_blocks_share_one_pool(call):
    n = 480_000
    X = da.from_array(pixels(n, 256).astype(np.float32), chunks=(n // 16, -1), name=False).persist()
    assert peak_bytes(lambda: call(X, 20)) < 48 * n + 256 * MB


def test_many_trials_on_a_small_dask_array():
    X = da.from_array(np.random.default_rng(0).random((300, 4)), chunks=100)
    assert peak_bytes(lambda: kf.kmeans_plusplus(X, 4, n_local_trials=65_536)) < 128 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("words", "effort"),
    [
        ("rng.zipf(1.3, n) * 2654435761 % d", "standard"),
        ("rng.zipf(1.3, n) * 2654435761 % d", "best"),
        ("rng.integers(d, size=n)", "standard"),
    ],
)
def test_a_fit_of_hashed_words_takes_under_three_copies_of_its_centers(words, effort):
    """In resident memory, since the kernels reserve more than they touch."""
    script = f"""
        import re, numpy as np, scipy.sparse, kmeanspp_fast as kf
        n, d, rng = 5000 * 30, 1 << 18, np.random.default_rng(0)
        X = scipy.sparse.csr_array((np.ones(n), (np.arange(n) // 30, {words})), (5000, d))
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        result = kf.kmeans(X, 50, effort={effort!r}, random_state=0)
        print((peak() - before) / result.centers.nbytes)
    """
    assert float(run_python(script)) < 3


@pytest.mark.parametrize(
    ("method", "options", "more_row_bytes"),
    [
        (kf.kmeans, {"trim": 0.1}, 0),
        (kf.kmeans, {"max_size": 140_000}, 0),
        (kf.kmeans, {"metric": "haversine"}, 32),
        (kf.kmedians, {}, 0),
        (kf.kmodes, {}, 0),
        (kf.kmedoids, {"effort": "fast"}, 80),
    ],
)
def test_conditions_and_relatives_stay_within_the_promise(method, options, more_row_bytes):
    X = pixels(n := 3_000_000, 2) // 3
    peak = peak_bytes(lambda: method(X, 24, max_iter=1, random_state=0, **options))
    assert peak < X.nbytes + (48 + more_row_bytes) * n + 64 * MB
