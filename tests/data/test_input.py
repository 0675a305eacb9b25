"""Every form of the same values gives the result of a C-ordered array, and is left untouched."""

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import xarray as xr
from support import assert_same_result

import kmeanspp_fast as kf
from kmeanspp_fast._data.compact import used_columns
from kmeanspp_fast._data.memory import Data

VALUES = np.random.default_rng(0).integers(0, 100, (1500, 6)).astype(np.float64)
MIXED = dict(zip("abcdef", ["f4", "i8", "u1", "f8", "i2", "f2"], strict=True))
NULLABLE = dict(
    zip("abcdef", ["Int64", "Float32", "UInt8", "int64[pyarrow]", "f8", "i4"], strict=True)
)


class Tensor:
    """What NumPy sees of a PyTorch tensor that tracks gradients."""

    def __init__(self, array, attached=True):
        self.array, self.attached, self.dtype = array, attached, array.dtype

    def detach(self):
        return Tensor(self.array, attached=False)

    def __array__(self, dtype=None, copy=None):
        assert not self.attached
        return self.array


class DLPackOnly:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def arrow_vectors(X):
    return pa.FixedSizeListArray.from_arrays(pa.array(X.ravel()), X.shape[1])


def frame(X):
    return pd.DataFrame(X, columns=list("abcdef"))


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    out = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    out[...] = X
    return out


FORMS = {
    **{code: (lambda X, code=code: X.astype(code), "f4") for code in ["f2", "u1", "i1", ">f4"]},
    **{
        code: (lambda X, code=code: X.astype(code), "f8")
        for code in ["i2", "u2", "i4", "u4", "i8", "u8", "g", "O", ">f8", ">i4"]
    },
    "list": (np.ndarray.tolist, "f8"),
    "tuple of rows": (tuple, "f8"),
    "Fortran": (np.asfortranarray, "f8"),
    "Fortran uint8": (lambda X: np.asfortranarray(X, "u1"), "f4"),
    "column slice": (lambda X: np.hstack([X, X])[:, :6], "f8"),
    "every other column": (lambda X: X.repeat(2, axis=1)[:, ::2], "f8"),
    "negative strides": (lambda X: X[::-1, ::-1].copy()[::-1, ::-1], "f8"),
    "rows backwards": (lambda X: X[::-1].copy()[::-1], "f8"),
    "read-only": (read_only, "f8"),
    "unaligned": (unaligned, "f8"),
    "masked, with no mask set": (np.ma.masked_invalid, "f8"),
    "tensor": (lambda X: Tensor(X.astype("f4")), "f4"),
    "pandas": (frame, "f8"),
    "pandas float32": (lambda X: frame(X).astype("f4"), "f4"),
    "pandas mixed": (lambda X: frame(X).astype(MIXED), "f8"),
    "pandas nullable": (lambda X: frame(X).astype(NULLABLE), "f8"),
    "pandas object": (lambda X: frame(X).astype({"b": object}), "f8"),
    "Polars": (lambda X: pl.DataFrame(X.astype("f4")), "f4"),
    "Polars mixed": (lambda X: pl.DataFrame(X).cast({"column_1": pl.Int16}), "f8"),
    "Arrow": (lambda X: pa.Table.from_pandas(frame(X).astype(MIXED)), "f8"),
    "Arrow in chunks": (
        lambda X: pa.concat_tables(map(pa.table, map(frame, np.split(X, 3)))),
        "f8",
    ),
    "CSR, well filled": (sp.csr_array, "f8"),
    "bfloat16": (lambda X: X.astype(ml_dtypes.bfloat16), "f4"),
    "bfloat16, strided": (lambda X: np.asfortranarray(X, ml_dtypes.bfloat16), "f4"),
    "DLPack": (DLPackOnly, "f8"),
    "xarray": (xr.DataArray, "f8"),
    "Polars Int128": (lambda X: pl.DataFrame(X).cast(pl.Int128), "f8"),
    "Polars Decimal": (lambda X: pl.DataFrame(X).cast(pl.Decimal(9, 2)), "f8"),
    "object array of vectors": (lambda X: pd.Series(list(X)).to_numpy(), "f8"),
    "pandas vectors": (lambda X: pd.Series(list(X.astype("f4")), np.arange(len(X))[::-1]), "f4"),
    "pandas rows of one": (lambda X: pd.Series(list(X[:, None])), "f8"),
    "object column of vectors": (lambda X: pd.DataFrame({"v": list(X)}).to_numpy(), "f8"),
    "pandas lists": (lambda X: pd.Series(X.tolist()), "f8"),
    "pandas Arrow vectors": (
        lambda X: arrow_vectors(X).to_pandas(types_mapper=pd.ArrowDtype),
        "f8",
    ),
    "pandas with vectors": (lambda X: pd.DataFrame({"a": X[:, 0], "v": list(X[:, 1:])}), "f8"),
    "Polars arrays": (lambda X: pl.Series(X.astype("f4")), "f4"),
    "Polars lists": (lambda X: pl.Series(X.tolist()), "f8"),
    "Polars Int128 arrays": (lambda X: pl.Series(X).cast(pl.Array(pl.Int128, 6)), "f8"),
    "Polars with vectors": (lambda X: pl.DataFrame({"v": X[:, :5], "a": X[:, 5]}), "f8"),
    "Arrow vectors": (lambda X: arrow_vectors(X.astype("f2")), "f4"),
    "Arrow vectors, sliced": (lambda X: arrow_vectors(np.vstack([X + 1, X]))[len(X) :], "f8"),
    "Arrow lists in chunks": (lambda X: pa.chunked_array([X[:9].tolist(), X[9:].tolist()]), "f8"),
    "Arrow tensors": (pa.FixedShapeTensorArray.from_numpy_ndarray, "f8"),
    "Arrow with vectors": (lambda X: pa.table({"v": arrow_vectors(X)}), "f8"),
    "pandas sparse, well filled": (lambda X: frame(X).astype(pd.SparseDtype(float, 0)), "f8"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("k", [5, 400])
def test_dense_forms(form, k):
    convert, dtype = FORMS[form]
    X, plain = convert(VALUES), VALUES.astype(dtype)
    result = kf.kmeans(X, k, random_state=0)
    assert_same_result(result, kf.kmeans(plain, k, random_state=0))
    np.testing.assert_array_equal(kf.assign(X, result.centers), result.labels)
    for method in ("k-means++", "random"):
        np.testing.assert_array_equal(
            kf.init_centers(X, k, method, random_state=0),
            kf.init_centers(plain, k, method, random_state=0),
            strict=True,
        )
    np.testing.assert_array_equal(kf.assign(plain[:50], X), kf.assign(plain[:50], plain))


def test_bool():
    X = np.random.default_rng(0).random((900, 30)) < 0.4
    expected = kf.kmeans(X.astype(np.float32), 7, random_state=0)
    for form in (X, pd.DataFrame(X), pl.DataFrame(X)):
        assert_same_result(kf.kmeans(form, 7, random_state=0), expected)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        pl.Series,
        lambda w: pl.Series(w, dtype=pl.Int128),
        lambda w: w.astype(">i2")[::1],
    ],
)
def test_forms_of_weights(convert):
    weights = np.arange(len(VALUES)) % 3
    assert_same_result(
        kf.kmeans(VALUES, 5, sample_weight=convert(weights), random_state=0),
        kf.kmeans(VALUES, 5, sample_weight=weights.astype(float), random_state=0),
    )


def scattered(dtype):
    rng = np.random.default_rng(0)
    X = (rng.integers(1, 2000, (1200, 300)) / 16 * (rng.random((1200, 300)) < 0.03)).astype(dtype)
    X[::50] = 0
    return X


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted(X):
    X = sp.csr_array(X[:, ::-1])
    return sp.csr_array((X.data, X.shape[1] - 1 - X.indices, X.indptr), X.shape)


def repeated(X):
    X = sp.csr_array(X)
    return sp.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)


SPARSE_FORMS = [sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_matrix, sp.lil_array]
SPARSE_FORMS += [sp.dok_array, sp.bsr_array, wide_indices, unsorted, repeated]


@pytest.mark.parametrize("convert", SPARSE_FORMS)
@pytest.mark.parametrize(("dtype", "k"), [(np.float32, 70), (np.float64, 6)])
def test_sparse_forms(convert, dtype, k):
    dense = scattered(dtype)
    X = convert(dense)
    stored = {name: getattr(X, name).copy() for name in ("indices", "indptr") if hasattr(X, name)}
    weights = np.arange(len(dense)) % 4
    for trials in (1, None):
        np.testing.assert_array_equal(
            kf.kmeans_plusplus(X, k, n_local_trials=trials, random_state=0)[1],
            kf.kmeans_plusplus(dense, k, n_local_trials=trials, random_state=0)[1],
        )
    result = kf.kmeans(X, k, sample_weight=weights, random_state=0)
    expected = kf.kmeans(dense, k, sample_weight=weights, random_state=0)
    np.testing.assert_array_equal(result.labels, expected.labels)
    np.testing.assert_array_equal(result.centers, expected.centers, strict=True)
    assert result.inertia == pytest.approx(expected.inertia, 1e-12)
    np.testing.assert_array_equal(kf.assign(X, result.centers), result.labels)
    np.testing.assert_array_equal(X.toarray(), dense)
    for name, before in stored.items():
        np.testing.assert_array_equal(getattr(X, name), before)


@pytest.mark.parametrize(("dtype", "centers"), [("u1", "f4"), ("?", "f4"), ("i8", "f8")])
def test_sparse_dtypes(dtype, centers):
    dense = scattered(np.float64).astype(dtype)
    start = dense[1:9].astype(centers)
    result = kf.kmeans(sp.csr_array(dense), 8, init=start, max_iter=1)
    expected = kf.kmeans(dense.astype(centers), 8, init=start, max_iter=1)
    np.testing.assert_array_equal(result.centers, expected.centers, strict=True)


def test_a_sparse_matrix_with_no_entries():
    with pytest.warns(kf.FewDistinctRowsWarning):
        result = kf.kmeans(sp.csr_array((20, 50)), 3, random_state=0)
    assert not result.centers.any()
    assert result.inertia == 0


def test_more_than_2_to_the_31_values(tmp_path):
    """In a file of holes, so that only the pages written take up room."""
    X = np.memmap(tmp_path / "X", np.uint8, "w+", shape=(2**21 + 100, 1024))
    X[-50:] = 200
    result = kf.kmeans(X, 2, random_state=0)
    assert sorted(result.sizes.tolist()) == [50, len(X) - 50]
    assert (result.centers[result.labels[-1]] == 200).all()


@pytest.mark.parametrize("code", ["f4", "f8", "i2", "i8"])
def test_a_native_byte_order_that_is_spelled_out(code):
    """As in arrays from Zarr."""

    def spelled(array):
        return array.view(array.dtype.newbyteorder(">").newbyteorder())

    X, weights = np.random.default_rng(0).normal(0, 90, (600, 3)).astype(code), np.arange(600.0)
    expected = kf.kmeans(X, 4, sample_weight=weights, random_state=0)
    result = kf.kmeans(spelled(X), 4, sample_weight=spelled(weights), random_state=0)
    assert_same_result(result, expected)
    np.testing.assert_array_equal(kf.assign(X, spelled(result.centers)), result.labels)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4"])
def test_every_value_of_a_narrow_dtype(dtype):
    dtype = np.dtype(getattr(ml_dtypes, dtype))
    n_values = 16 if dtype.name == "int4" else 1 << 8 * dtype.itemsize
    values = np.arange(n_values, dtype=f"u{dtype.itemsize}").view(dtype)
    with np.errstate(invalid="ignore"):
        X = values[np.isfinite(values.astype("f4")), None]
    distances = kf.assign(X, [[0.0]], return_distances=True)[1]
    np.testing.assert_array_equal(distances, X[:, 0].astype("f8") ** 2)


@pytest.mark.parametrize("form", [name for name in FORMS if "vectors" in name])
def test_estimators_take_columns_of_vectors(form):
    X = FORMS[form][0](VALUES)
    model = kf.KMeans(4, random_state=0).fit(X)
    assert model.n_features_in_ == 6
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("numbers", [False, True])
def test_a_sparse_frame(numbers):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"town": rng.integers(200, size=900), "age": rng.integers(3, size=900)})
    table = table if numbers else table[["town"]]
    sparse, dense = (pd.get_dummies(table, columns=["town"], sparse=s) for s in (True, False))
    start = np.array(dense[:7], "f4") + np.float32(rng.random((7, dense.shape[1])) / 9)
    result, expected = (kf.kmeans(X, 7, init=start, max_iter=1) for X in (sparse, dense))
    np.testing.assert_array_equal(result.centers, expected.centers, strict=True)


@pytest.mark.parametrize("options", [{}, {"effort": "best"}, {"effort": "fast"}, {"init": None}])
def test_dropping_empty_columns_changes_nothing(options, monkeypatch):
    X = sp.csr_array(scattered(np.float64))
    X = sp.csr_array((X.data, 10 * X.indices, X.indptr), (1200, 3000))
    if "init" in options:
        options = {"init": X[1:6].toarray() + 50 * (np.arange(3000) == 7), "max_iter": 2}
    expected = kf.kmeans(X, 5, random_state=0, **options)
    monkeypatch.setattr("kmeanspp_fast._data.compact.MIN_CENTER_BYTES", 0)
    monkeypatch.setattr("kmeanspp_fast._data.memory.Data.nbytes", 1)
    assert used_columns(Data(X), 5).sum() == 300
    result = kf.kmeans(X, 5, random_state=0, **options)
    np.testing.assert_array_equal(result.labels, expected.labels)
    np.testing.assert_allclose(result.centers, expected.centers, rtol=1e-12)
    assert result.n_iter == expected.n_iter
    X.data[X.indptr[77]] = np.nan
    with pytest.raises(ValueError, match=f"row 77, column {X.indices[X.indptr[77]]}"):
        kf.kmeans(X, 5, **options)
