"""Turning what users pass into arrays that the kernels read, without copying where possible."""

import sys
from typing import Any

import numpy as np

from ..._util.types import MatrixLike
from .columns import column_values, is_column
from .dense import as_dense, check_shape
from .dtypes import center_dtype
from .sparse import Csr, Matrix, as_csr
from .tables import table_matrix


def as_matrix(
    X: MatrixLike, name: str = "X", like_sklearn: bool = False
) -> tuple[Matrix, int, int, np.dtype[Any]]:
    """The matrix, its numbers of rows and columns, and the dtype of its centres.

    A vector is one column. With `like_sklearn` it is refused, and text may spell numbers.
    """
    if type(X) is not np.ndarray:
        sparse = sys.modules.get("scipy.sparse")  # loaded already, if X is sparse
        is_sparse = sparse and sparse.issparse(X)
        if read := as_csr(X, name) if is_sparse else table_matrix(X, name, like_sklearn):
            matrix, dtype = read
            if isinstance(matrix, Csr):
                return matrix, len(matrix.starts) - 1, matrix.d, dtype
            return matrix, len(matrix[0]), sum(part.shape[1] for part in matrix), dtype
        if is_column(X):
            values = column_values(X, name)
            if values.ndim > 2:
                raise ValueError(
                    f"each row of {name} must be a vector, but has shape {values.shape[1:]}: "
                    "flatten them first"
                )
            if like_sklearn and values.dtype.kind in "biuf":
                check_shape(values.shape, name, X)
            X = values
    array = as_dense(X, name, like_sklearn)
    n_rows, n_columns = array.shape
    return (array,), n_rows, n_columns, center_dtype(array.dtype)


def gaps_as_nan(X: MatrixLike) -> MatrixLike:
    """For the missing values that `as_matrix` refuses: masked ones, and pandas' sparse gaps."""
    if hasattr(X, "filled") and np.ma.is_masked(X):
        dtype = center_dtype(X.dtype) if X.dtype.kind in "biuf" else object
        return X.astype(dtype).filled(np.nan)
    if hasattr(type(X), "iloc") and X.ndim == 2 and any(hasattr(t, "fill_value") for t in X.dtypes):
        return X.apply(np.asarray)
    return X
