"""Every form of the same values gives the result of a C-ordered array, and is left untouched."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from support import assert_same_result

import kmeanspp_fast as kf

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


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series, lambda w: w.astype(">i2")[::1]])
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
