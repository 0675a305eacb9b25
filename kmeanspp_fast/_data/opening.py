"""Choosing how X is read: in memory, in slabs from a file, or by Dask."""

import math
import sys
from typing import Any

import numpy as np

from .._util.types import MatrixLike
from .input.dense import is_sliceable
from .input.dtypes import is_read_in_place
from .input.tables import is_lazy_table
from .memory import Data
from .metrics import EUCLIDEAN, Metric
from .slabs import Slabs
from .source import Source

MAX_LOADED_BYTES = 32 << 20  # a smaller source is read whole, once


def open_source(
    X: MatrixLike, sample_weight: Any = None, metric: Metric = EUCLIDEAN, like_sklearn: bool = False
) -> Source:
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


def _needs_reading(X: MatrixLike) -> bool:
    """Kernels read a memory map in place, unless it would have to be converted."""
    if len(getattr(X, "shape", ())) == 1:  # one column is about as small as its labels
        return False
    if isinstance(X, np.memmap):
        return not (X.flags.aligned and is_read_in_place(X.dtype))
    return is_sliceable(X)
