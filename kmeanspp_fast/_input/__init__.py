"""Turning what users pass into arrays that the kernels read, without copying where possible."""

import sys
from typing import Any

import numpy as np

from .._types import Array, MatrixLike
from .dense import CENTER_DTYPES, FLOAT32, FLOAT64, as_dense
from .sparse import Csr, as_csr
from .tables import table_parts

# Dense parts side by side (one matrix, or a table's columns), or a sparse matrix.
type Matrix = tuple[Array, ...] | Csr


def as_matrix(X: MatrixLike, name: str = "X") -> tuple[Matrix, int, int, np.dtype[Any]]:
    """The matrix, its numbers of rows and columns, and the dtype of its centres."""
    if type(X) is not np.ndarray:
        sparse = sys.modules.get("scipy.sparse")  # loaded already, if X is sparse
        if sparse and sparse.issparse(X):
            csr, dtype = as_csr(X, name)
            return csr, len(csr.starts) - 1, csr.d, dtype
        if parts := table_parts(X, name):
            wide = any(CENTER_DTYPES[part.dtype] is FLOAT64 for part in parts)
            n_columns = sum(part.shape[1] for part in parts)
            return parts, len(parts[0]), n_columns, FLOAT64 if wide else FLOAT32
    array = as_dense(X, name)
    n_rows, n_columns = array.shape
    return (array,), n_rows, n_columns, CENTER_DTYPES[array.dtype]
