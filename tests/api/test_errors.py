"""Bad input gets an error that names the cause and the place."""

import datetime
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from support import DTYPES, blobs

import kmeanspp_fast as kf

GOOD = blobs(700, 3)
CALLS = {
    "kmeans": lambda X: kf.kmeans(X, 2),
    "kmeans from centers": lambda X: kf.kmeans(X, 2, init=GOOD[:2]),
    "kmeans from random rows": lambda X: kf.kmeans(X, 2, init="random"),
    "plain seeding": lambda X: kf.kmeans_plusplus(X, 2, n_local_trials=1),
    "greedy seeding": lambda X: kf.kmeans_plusplus(X, 2),
    "random rows": lambda X: kf.init_centers(X, 2, "random"),
    "assign": lambda X: kf.assign(X, GOOD[:2]),
    "KMeans": lambda X: kf.KMeans(2).fit(X),
    "MiniBatchKMeans": lambda X: kf.MiniBatchKMeans(2, compute_labels=False, batch_size=9).fit(X),
    "partial_fit": lambda X: kf.MiniBatchKMeans(2).partial_fit(X),
    "BisectingKMeans": lambda X: kf.BisectingKMeans(2).fit(X),
    "transform": lambda X: kf.KMeans(2).fit(GOOD).transform(X),
}


def with_value(value, dtype=np.float64, row=611):
    X = GOOD.astype(dtype)
    X[row, 2] = value
    return X


def corrupt(container=sp.csr_array, **changes):
    X = container(GOOD)
    for name, (place, value) in changes.items():
        getattr(X, name)[place] = value
    return X


BAD = {
    "NaN": (with_value(np.nan), r"NaN\) at row 611, column 2"),
    "NaN in float16": (with_value(np.nan, np.float16), r"NaN\) at row 611, column 2"),
    "NaN in the last row": (with_value(np.nan, np.float32, -1), "at row 699, column 2"),
    "all NaN": (GOOD * np.nan, "at row 0, column 0"),
    "infinity": (with_value(-np.inf, np.float32), r"infinite value \(-inf\) at row 611, column 2"),
    "None": (with_value(None, object), "missing value.* at row 611, column 2"),
    "NaN when sparse": (sp.csc_array(with_value(np.nan)), "at row 611, column 2"),
    "masked": (np.ma.masked_invalid(with_value(np.nan)), "masked value at row 611, column 2"),
    "overflow": (with_value(1e200), r"overflow.*1e\+200 at row 611, column 2; scale"),
    "text": (with_value("n/a", object), "'n/a' at row 611, column 2, which is not a number"),
    "complex": (GOOD + 0j, "Complex data not supported"),
    "complex object": (with_value(np.complex64(1j), object), "at row 611, column 2"),
    "dates": (np.zeros((9, 3), "M8[D]"), "dates or times"),
    "3-D": (np.zeros((4, 5, 3)), r"shape \(4, 5, 3\).*reshape\(-1, 3\)"),
    "no rows": (GOOD[:0], "no rows"),
    "empty list": ([], "no rows"),
    "no columns": (GOOD[:, :0], "no columns"),
    "ragged": ([[1, 2, 3], [4, 5, 6], [7, 8]], "row 2 has 2 values"),
    "a path": ("data.csv", "must be an array, a table or a sparse matrix, but is a str"),
    "column index": (corrupt(indices=(7, 3)), "corrupt CSR.*row 2 has column index 3"),
    "negative index": (corrupt(indices=(0, -1)), "corrupt CSR.*row 0 has column index -1"),
    "indptr order": (corrupt(indptr=(5, 2)), "corrupt CSR.*decreases at row 4"),
    "indptr end": (corrupt(indptr=(-1, 10**6)), "corrupt CSR.*ends at 1000000"),
    "CSC": (corrupt(sp.csc_array, indices=(0, 700)), "corrupt CSC.*column 0 has row index 700"),
    "COO": (corrupt(sp.coo_array, row=(4, 700)), "corrupt COO.*entry 4 has row index 700"),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("fault", BAD)
def test_bad_data(call, fault):
    X, message = BAD[fault]
    with pytest.raises(ValueError, match=message):
        CALLS[call](X)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("d", "k"), [(2, 800), (10, 30), (200, 3), (50, 200)])
@pytest.mark.parametrize("sparse", [False, True])
def test_every_strategy_notices_nan_even_without_weight(d, k, dtype, sparse):
    X = blobs(6000, d, dtype=dtype)
    start, weights = X[:k].copy(), np.ones(6000)
    X[4321, 1], weights[4321] = np.nan, 0
    if sparse:
        X = sp.hstack([sp.csr_array(X), sp.csr_array((6000, 9 * d), dtype=dtype)])
        start = np.pad(start, ((0, 0), (0, 9 * d)))
    for init in ("auto", start):
        with pytest.raises(ValueError, match="row 4321, column 1"):
            kf.kmeans(X, k, init=init, sample_weight=weights)
    with pytest.raises(ValueError, match="row 4321, column 1"):
        kf.assign(X, start)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["low", "high", "low"], "'low' at row 0, column 'spend'.*leave that column out"),
        ([datetime.datetime(2020, 1, day) for day in (1, 2, 3)], "column 'spend' of X holds dates"),
        ([datetime.date(2020, 1, day) for day in (1, 2, 3)], "column 'spend'"),
        ([1.0, None, 3.0], "missing value.* at row 1, column 'spend'"),
        ([True, False, None], "missing value.* at row 2, column 'spend'"),
    ],
)
def test_a_bad_column_is_named(table, values, message):
    with pytest.raises(ValueError, match=message):
        kf.kmeans(table({"age": [30, 40, 50], "spend": values}), 2)


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", "int64[pyarrow]"])
def test_a_missing_value_in_a_nullable_column(dtype):
    X = pd.DataFrame({"a": [1, 2, 3], "b": pd.array([1, 0, None], dtype)})
    with pytest.raises(ValueError, match=r"missing value.* at row 2, column 'b'"):
        kf.kmeans(X, 2)


@pytest.mark.parametrize("init", ["auto", GOOD[:2]])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[np.ones(699), -2], r"negative \(-2\) at row 699"),
        (np.r_[1, np.nan, np.ones(698)], "NaN at row 1"),
        (np.r_[np.inf, np.ones(699)], "infinite at row 0"),
        (np.zeros(700), "zero for every row"),
        (np.ones(699), r"shape \(699,\).*\(700,\)"),
        (np.ones((700, 1)), r"shape \(700, 1\)"),
        (["heavy"] * 700, "sample_weight holds 'heavy' at row 0"),
    ],
)
def test_bad_weights(init, weights, message):
    with pytest.raises(ValueError, match=message):
        kf.kmeans(GOOD, 2, init=init, sample_weight=weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be at least 1, but is 0"),
        ({"n_clusters": 701}, "n_samples=700 should be >= n_clusters=701"),
        ({"n_clusters": 2.5}, "n_clusters must be an integer"),
        ({"n_clusters": True}, "n_clusters must be an integer"),
        ({"init": "kmeans++"}, r"init must be one of 'auto', 'k-means\+\+', 'random'"),
        ({"init": GOOD[:3]}, r"\(3, 3\) does not match the number of clusters 2"),
        ({"init": GOOD[:2, :2]}, r"\(2, 2\) does not match the number of features"),
        ({"init": [[0, 0, 0], [0, np.nan, 0]]}, "init has a missing value.* at row 1, column 1"),
        ({"init": [[0, 0, 0], [0, 1e200, 0]]}, r"overflow.*init has.*at row 1, column 1"),
        ({"init": None}, "init must be an array"),
        ({"n_init": 0}, "n_init must be at least 1"),
        ({"max_iter": 0}, "max_iter must be at least 1"),
        ({"tol": -1}, "tol must be finite and not negative"),
        ({"tol": np.nan}, "tol must be finite and not negative"),
        ({"n_threads": 0}, "n_threads must be at least 1"),
        ({"random_state": -1}, "random_state must be at least 0"),
        ({"random_state": "seed"}, "random_state must be None, an integer"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        kf.kmeans(GOOD, **{"n_clusters": 2} | options)


def test_bad_seeding_options():
    with pytest.raises(ValueError, match="n_local_trials must be at least 1"):
        kf.kmeans_plusplus(GOOD, 2, n_local_trials=0)
    with pytest.raises(ValueError, match=r"method must be one of 'k-means\+\+', 'random'"):
        kf.init_centers(GOOD, 2, "best")


@pytest.mark.parametrize("n", [1, 700])
def test_bad_centers(n):
    with pytest.raises(ValueError, match="X has 3 columns, but the centers have 2"):
        kf.assign(GOOD[:n], GOOD[:4, :2])
    with pytest.raises(ValueError, match=r"centers has a missing value.* at row 611, column 2"):
        kf.assign(GOOD[:n], with_value(np.nan))
    with pytest.raises(ValueError, match="centers has no rows"):
        kf.assign(GOOD[:n], GOOD[:0])


def test_an_init_that_float32_cannot_hold():
    with pytest.raises(ValueError, match=r"float32.* at row 1, column 0"):
        kf.kmeans(GOOD.astype(np.float32), 2, init=[[0, 0, 0], [1e60, 0, 0]])


@pytest.mark.parametrize("init", ["auto", "random"])
def test_distances_that_underflow(init):
    with pytest.raises(ValueError, match=r"underflow.*scale the data up"):
        kf.kmeans(GOOD * 1e-170, 3, init=init)


def test_weights_that_overflow():
    with pytest.raises(ValueError, match="scale sample_weight down"):
        kf.kmeans(GOOD, 3, sample_weight=np.full(700, 1e308))


@pytest.mark.parametrize("algorithm", ["lloyd", "hartigan", "macqueen"])
def test_sums_that_overflow_while_distances_do_not(algorithm):
    X = GOOD.astype(np.float64)
    X[:, 0] = 1e307
    with pytest.raises(ValueError, match=r"overflow.*1e\+307 at row \d+, column 0"):
        kf.kmeans(X, 3, algorithm=algorithm, random_state=0)


def test_tables_with_their_columns_in_different_orders():
    X = pd.DataFrame(GOOD, columns=["a", "b", "c"])
    centers = X.iloc[:2][["a", "c", "b"]]
    np.testing.assert_array_equal(kf.assign(X, centers), kf.assign(GOOD, GOOD[:2]))
    assert kf.kmeans(X, 2, init=centers).inertia == kf.kmeans(X, 2, init=GOOD[:2]).inertia
    assert kf.assign(X, pd.DataFrame(GOOD[:2]))[:2].tolist() == [0, 1]


ZIP_CODES = ["02139", "94110", "60614"]


@pytest.mark.parametrize(
    "X",
    [
        [[code] for code in ZIP_CODES],
        *(np.array(ZIP_CODES, dtype)[:, None] for dtype in "USOT"),
        *(table({"zip": ZIP_CODES}) for table in (pd.DataFrame, pl.DataFrame, pa.table)),
        pd.DataFrame({"zip": pd.Categorical(ZIP_CODES)}),
        pd.DataFrame({"zip": [[code] for code in ZIP_CODES]}),
    ],
)
def test_text_that_looks_like_numbers(X):
    for call in (kf.kmeans, kf.kmeans_plusplus, lambda X, k: kf.assign(X, [[k]]), kf.xmeans):
        with pytest.raises(ValueError, match=r"'02139' at row 0, column .*it is text"):
            call(X, 2)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ([5.0], "column 'v' of X is ragged: row 2 has 1 values, but row 0 has 2"),
        (None, "column 'v' of X has a missing value at row 2"),
        ([5.0, np.inf], r"infinite value .* at row 2, column 'v\[1\]'"),
        ([5.0, None], "missing value .* at row 2, column 'v"),
    ],
)
def test_a_bad_vector_is_named(table, last, message):
    with pytest.raises(ValueError, match=message):
        kf.kmeans(table({"a": [1, 2, 3], "v": [[1.0, 2.0], [3.0, 4.0], last]}), 2)


@pytest.mark.parametrize("column", [np.array, list, pd.Series, pl.Series, pa.array, sp.coo_array])
def test_the_advice_for_one_column_works(column):
    X = column([1.0, 2.0, 9.0])
    with pytest.raises(ValueError, match="must be 2-D") as caught:
        kf.KMeans(2).fit(X)
    advice = re.search(r"data: (.*) if it is one column", str(caught.value))[1]
    assert kf.kmeans(eval(advice, {"np": np, "X": X}), 2).inertia == 0.5


def test_the_gaps_of_a_sparse_frame_are_missing_values_unless_they_are_zeros():
    X = pd.DataFrame({"a": pd.arrays.SparseArray([1.0, np.nan, 2.0])})
    with pytest.raises(ValueError, match=r"missing value .* at row 1, column 'a'"):
        kf.kmeans(X, 2)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a", "b", "c"], "it is text"),
        (list(np.ones((3, 2, 4))), r"must be a vector, but has shape \(2, 4\)"),
        ([sp.eye_array(1, 4, format="csr")] * 3, "not a number"),
    ],
)
def test_a_column_that_no_reshape_would_mend(cells, message):
    with pytest.raises(ValueError, match=message):
        kf.kmeans(pd.Series(cells), 2)


def test_x_is_blamed_for_a_value_that_a_center_has_copied():
    X = with_value(1e200)
    with pytest.raises(ValueError, match=r"X has the value 1e\+200 at row 611"):
        kf.kmeans(X, 700, init="random")


def test_a_vector_where_it_cannot_be_a_column():
    with pytest.raises(ValueError, match=r"X\.reshape\(-1, 1\)"):
        kf.KMeans(2).fit(GOOD[:, 0])
    with pytest.raises(ValueError, match=r"if X is one row, pass X\.reshape\(1, -1\)"):
        kf.assign(GOOD[0], GOOD[:2])
