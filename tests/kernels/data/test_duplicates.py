"""Rows that repeat are merged, and the fit comes out as it would without that."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DTYPES, KINDS

import kmeanspp_fast as kf
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._data.metrics import COSINE, EUCLIDEAN
from kmeanspp_fast._kernels.data.duplicates import Duplicates
from kmeanspp_fast._refine.duplicates import MergedLloyd, merge_duplicates
from kmeanspp_fast._refine.lloyd import Lloyd


def drawn_from(rows, n, rng):
    return rows[rng.integers(len(rows), size=n)]


@given(
    st.sampled_from(sorted(KINDS)), st.sampled_from(DTYPES), st.integers(1, 20),
    st.integers(1, 400), st.integers(1, 500), st.integers(0, 99),
)  # fmt: skip
def test_each_row_stands_behind_an_equal_one(kind, dtype, d, n, run_rows, seed):
    rng = np.random.default_rng(seed)
    X = drawn_from(KINDS[kind](rng, 1 + seed, d).astype(dtype), n, rng)
    repeats = Duplicates(Data(X).rows(), run_rows)
    firsts, counts = np.empty(repeats.n_distinct, np.intp), np.empty(repeats.n_distinct)
    repeats.describe(firsts, counts)
    places = np.empty(n, np.int32)
    repeats.spread(np.arange(len(firsts), dtype=np.int32), places)
    np.testing.assert_array_equal(X[firsts][places], X)
    np.testing.assert_array_equal(firsts, np.unique(places, return_index=True)[1])
    np.testing.assert_array_equal(counts, np.bincount(places))
    assert (np.diff(firsts) > 0).all()


@pytest.mark.parametrize("unit", [False, True])
@pytest.mark.parametrize("far_start", [False, True])
@pytest.mark.parametrize(("d", "dtype"), [(3, np.uint8), (2, np.float64), (35, np.float32)])
def test_merging_changes_no_result(d, dtype, far_start, unit):
    rng = np.random.default_rng(0)
    X = drawn_from(rng.uniform(1, 255, (900, d)).astype(dtype), 40_000, rng)
    data = Data(
        X, np.full(len(X), 2.5), metric=COSINE if unit else EUCLIDEAN
    )  # equal weights count as none
    data.use_threads(3, 20)
    start = data.take(np.arange(20))
    if far_start:  # leaves clusters to be refilled
        start[::3] *= -1
    ours = MergedLloyd(data, 20, merge_duplicates(data)).run(start, 8, 1e-4)
    plain = Lloyd(data, 20).run(start, 8, 1e-4)
    np.testing.assert_array_equal(ours.labels, plain.labels)
    np.testing.assert_array_equal(ours.sizes, plain.sizes)
    np.testing.assert_allclose(ours.centers, plain.centers, rtol=4 * np.finfo(start.dtype).eps)
    assert (ours.n_iter, ours.inertia) == (plain.n_iter, pytest.approx(plain.inertia, 1e-11))


def test_rows_are_merged_only_if_most_repeat():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 3))
    assert merge_duplicates(Data(X)) is None
    X[::10] = 0
    assert merge_duplicates(Data(X)) is None
    assert merge_duplicates(Data(drawn_from(X[:5000], len(X), rng))).distinct.n < 0.4 * len(X)


@pytest.mark.parametrize("dtype", DTYPES)
def test_zeros_of_either_sign_are_equal(dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    X = np.array([[0.0], [-0.0], [-tiny]], dtype)
    assert Duplicates(Data(X).rows(), 3).n_distinct == 2


def test_a_fault_among_merged_rows_is_named_by_its_place_in_x():
    X = np.ones((50_000, 2))
    X[41_234, 1] = np.nan
    with pytest.raises(ValueError, match=r"row 41234, column 1"):
        kf.kmeans(X, 2, init=np.eye(2))
