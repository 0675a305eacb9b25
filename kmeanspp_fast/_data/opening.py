"""Choosing how X is read: in memory, in slabs from a file, or by Dask."""

import math
import sys
from typing import Any

import numpy as np

from .._util.types import Array, MatrixLike
from .input.dense import is_sliceable
from .input.dtypes import is_read_in_place
from .input.tables import common_dtype, is_lazy_table
from .input.values import check_finite
from .memory import Data
from .metrics import EUCLIDEAN, PRECOMPUTED, Metric
from .slabs import Slabs
from .source import Source

MAX_LOADED_BYTES = 32 << 20  # a smaller source is read whole, once
ROUNDING = 1e-6  # a distance may be this share of the largest below zero


def open_source(
    X: MatrixLike,
    sample_weight: Any = None,
    metric: Metric = EUCLIDEAN,
    like_sklearn: bool = False,
    n_threads: int | None = None,
) -> Source:
    if metric.coding:
        return open_in_memory(X, sample_weight, metric, like_sklearn, n_threads)
    if type(X) is not np.ndarray:
        dask_array = sys.modules.get("dask.array")  # loaded already, if X is from Dask
        if dask_array and hasattr(type(X), "variable") and X.chunks:
            X = X.data  # from xarray
        if is_lazy_table(X) or (dask_array and isinstance(X, dask_array.Array)):
            from .dask_blocks import Blocks

            if X.ndim == 1 and not like_sklearn:
                X = X.to_frame() if is_lazy_table(X) else X[:, None]
            return Blocks(X, sample_weight, metric)
        if _needs_reading(X) and math.prod(X.shape) * X.dtype.itemsize > MAX_LOADED_BYTES:
            return Slabs(X, sample_weight, metric)
    return Data(X, sample_weight, metric=metric, like_sklearn=like_sklearn)


def open_in_memory(
    X: MatrixLike,
    sample_weight: Any = None,
    metric: Metric = EUCLIDEAN,
    like_sklearn: bool = False,
    n_threads: int | None = None,
) -> Data:
    if metric.name == "precomputed":
        return _open_distances(X, sample_weight)
    if not metric.coding:
        return Data(X, sample_weight, metric=metric, like_sklearn=like_sklearn)
    X = X.compute() if is_lazy_table(X) else X
    return coded_rows(X, metric.coding.read_rows(X, n_threads), sample_weight, metric)


def coded_rows(X: MatrixLike, parts: tuple[Array, ...], sample_weight: Any, metric: Metric) -> Data:
    """From what the metric's coding has made of X."""
    data = Data(parts[0], sample_weight, metric=metric)
    data.given = data.schema = X
    data.matrix, data.d = parts, sum(part.shape[1] for part in parts)
    data.dtype = common_dtype(parts)
    data.is_all_usable = not metric.leaves_out_rows
    return data


def _open_distances(X: MatrixLike, sample_weight: Any) -> Data:
    """A square matrix, in a layout that kernels read in place."""
    data = Data(X, sample_weight, metric=PRECOMPUTED)
    if data.n != data.d or hasattr(X, "nnz"):
        check_finite(data.matrix, "the matrix")
        raise ValueError(
            "with metric='precomputed', X must be a dense, square matrix of distances, but is "
            f"{'sparse, ' * hasattr(X, 'nnz')}{data.n:,} x {data.d:,}"
        )
    if not data.rows().contiguous:
        data.make_row_major()
    matrix = data.matrix[0]
    if not 0 <= matrix.min() <= matrix.max() < np.inf:
        check_finite((matrix,), "the matrix")
        row, column = divmod(int(matrix.argmin()), data.n)
        if (least := matrix[row, column]) < -ROUNDING * matrix.max():
            raise ValueError(
                f"Negative values in data: X has the distance {least:g} at row {row}, column "
                f"{column}"
            )
    return data


def in_memory(source: Source, what: str) -> Data:
    """For a feature that reads single rows."""
    if not (data := source.in_memory):
        raise ValueError(f"{what} needs X in memory or in a memory map: load it first")
    return data


def _needs_reading(X: MatrixLike) -> bool:
    """Kernels read a memory map in place, unless it would have to be converted."""
    if len(getattr(X, "shape", ())) == 1:  # one column is about as small as its labels
        return False
    if isinstance(X, np.memmap):
        return not (X.flags.aligned and is_read_in_place(X.dtype))
    return is_sliceable(X)
