"""Turning what users pass into arrays that the kernels read, without copying where possible."""

from typing import Any

import numpy as np

from ._types import Array, MatrixLike

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# The dtypes that kernels read in place, and the dtype of the centres for each.
CENTER_DTYPES: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype(code): FLOAT32 if code in "febB" else FLOAT64 for code in "fdebBhHiIlLqQ"
}


def as_matrix(X: MatrixLike, name: str = "X") -> Array:
    matrix = X if type(X) is np.ndarray else np.asarray(X)
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"{name} bad shape")
    if matrix.dtype not in CENTER_DTYPES or not matrix.flags.aligned:
        matrix = matrix.astype(float)
    return matrix


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    return np.ascontiguousarray(sample_weight, dtype=float)

def raise_for_values(matrix, name="X"):
    raise ValueError("not finite")
