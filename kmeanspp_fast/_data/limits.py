"""Checking the options `min_size` and `max_size`."""

from typing import Any

import numpy as np

from .._util.options import WrongTypeError
from .._util.result import counted
from .._util.types import Array
from .memory import Data

MAX_LIMITED_CLUSTERS = 8192  # the solver holds 12 bytes for each pair of them
ROUNDING = 1e-12  # relative to the total weight


def read_limits(min_size: Any, max_size: Any, data: Data, k: int) -> Array | None:
    """Each cluster's least and most weight, as a 2 x k array in the data's unit."""
    if min_size is None and max_size is None:
        return None
    if k > MAX_LIMITED_CLUSTERS:
        raise ValueError(f"size limits take up to {MAX_LIMITED_CLUSTERS:,} clusters, not {k:,}")
    least, most = as_sizes(min_size, "min_size", k, 0), as_sizes(max_size, "max_size", k, np.inf)
    if (least > most).any():
        c = (least > most).argmax()
        raise ValueError(
            f"min_size is {least[c]:g} for cluster {c}, above its max_size {most[c]:g}"
        )
    total = data.total_weight
    with np.errstate(over="ignore"):
        limits = np.array([least, most]) / data.weight_unit
    if data.weights is None:  # only whole rows count
        limits = np.array(
            [np.ceil(limits[0] * (1 - ROUNDING)), np.floor(limits[1] * (1 + ROUNDING))]
        )
    _check_feasible(limits, total, data)
    return tightened(limits, total)


def as_sizes(sizes: Any, name: str, k: int, default: float) -> Array:
    values = np.asarray(default if sizes is None else sizes)
    if values.dtype.kind not in "iuf":
        raise WrongTypeError(f"{name} must be a number, or one for each cluster, not {sizes!r:.60}")
    if values.shape not in ((), (k,)):
        raise ValueError(f"{name} has shape {values.shape}, but there are {counted(k, 'cluster')}")
    if not (values >= 0).all():
        raise ValueError(f"{name} must be at least 0, but has the value {values.min()}")
    return np.broadcast_to(values, k).astype(np.float64)


def tightened(limits: Array, total: float) -> Array:
    """A cluster must take what the others cannot hold, and leave them what they need."""
    least, most = limits.clip(0, total)
    least, most = (
        np.maximum(least, total - (most.sum() - most)),
        np.minimum(most, total - (least.sum() - least)),
    )
    return np.array([np.minimum(least, most), most])


def _check_feasible(limits: Array, total: float, data: Data) -> None:
    unit, slack = data.weight_unit, ROUNDING * total
    is_rows = data.weights is None and unit == 1
    held = counted(data.n, "row") if is_rows else f"a total weight of {total * unit:,.10g}"
    held += " that can be clustered" * (data.is_kept is not None)
    if (limits[0] > limits[1]).any():
        c = (limits[0] > limits[1]).argmax()
        raise ValueError(
            f"no whole number of rows lies between cluster {c}'s min_size and max_size"
        )
    if limits[0].sum() > total + slack:
        raise ValueError(f"min_size needs {_sum(limits[0] * unit)}, but X has only {held}")
    if limits[1].sum() < total - slack:
        hint = "" if limits[1].any() else "; a size is a count, and not a share"
        raise ValueError(f"max_size allows only {_sum(limits[1] * unit)}, but X has {held}{hint}")
    if data.weights is not None and data.weights.max() > limits[1].max() + slack:
        row = data.places_in_x(data.weights.argmax(keepdims=True))[0]
        raise ValueError(
            f"row {row} has the weight {data.weights.max() * unit:,.10g}, but the "
            f"largest max_size is {limits[1].max() * unit:,.10g}"
        )


def _sum(sizes: Array) -> str:
    """The arithmetic, as in "3 x 10 = 30"."""
    if (sizes == sizes[0]).all():
        return f"{len(sizes):,} x {sizes[0]:,.10g} = {sizes.sum():,.10g}"
    terms = [f"{size:,.10g}" for size in sizes[:6]] + ["..."] * (len(sizes) > 6)
    return f"{' + '.join(terms)} = {sizes.sum():,.10g}"
