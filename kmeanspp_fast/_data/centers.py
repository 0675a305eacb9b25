"""Centres that come from the user, made ready for the kernels."""

import numpy as np

from .._util.result import counted
from .._util.types import Array, MatrixLike
from .input.dtypes import FLOAT32, FLOAT64
from .input.values import check_finite
from .memory import Data
from .metrics import Metric
from .source import Source


def centers_for(metric: Metric, centers: Array, name: str) -> Array:
    """The centres as the metric reads them. `name` is what an error calls them."""
    if metric.name != "cosine":
        return centers
    scaled = Data(centers, metric=metric).take()
    if not np.isfinite(scaled[:, 0]).all():  # a fault spoils its whole row
        check_finite((centers,), name)
        raise ValueError(
            f"row {np.isnan(scaled[:, 0]).argmax()} of {name} is zero, and so has no direction "
            "for metric='cosine'"
        )
    return scaled


def adopt_centers(source: Source, centers: MatrixLike, name: str = "centers") -> Array:
    """Centres that kernels can read. Rows are read as float64 if the centres need it."""
    if coding := source.metric.coding:
        centers = coding.read_centers(centers, name)
    if not (
        type(centers) is np.ndarray
        and centers.dtype is source.dtype
        and centers.ndim == 2
        and centers.size
        and centers.flags.c_contiguous
        and centers.flags.aligned
    ):
        centers = Data(centers, name=name).take()
        if source.dtype is FLOAT32 and centers.dtype == FLOAT64:
            with np.errstate(all="ignore"):
                if (centers.astype(FLOAT32) != centers).any():
                    source.dtype = FLOAT64
        centers = centers.astype(source.dtype, copy=False)
    if centers.shape[1] != source.d:
        is_row = (source.n, source.d) == (centers.shape[1], 1)
        raise ValueError(
            f"X has {counted(source.d, 'column')}, but the {name} have {centers.shape[1]}"
            + "; if X is one row, pass X.reshape(1, -1)" * is_row
        )
    return centers_for(source.metric, centers, name)


def as_read(source: Source, centers: Array) -> Array:
    """From centres in the units of X, and of its dtype, to those that its kernels compare with."""
    if coding := source.metric.coding:
        centers = coding.read_centers(centers, "centers").astype(source.dtype)
    centers = source.scaling.apply(centers) if source.scaling else centers
    return centers_for(source.metric, centers, "centers")


def as_given(source: Source, centers: Array) -> Array:
    """The reverse of `as_read`, up to rounding. The result is a new array."""
    centers = source.scaling.undo(centers) if source.scaling else centers.copy()
    return source.metric.coding.write_centers(centers) if source.metric.coding else centers
