"""Checking weights, and scaling them so that weight x distance stays within float64.

Those that set the floating-point mode also run as Dask's tasks.
"""

import math
from typing import Any

import numpy as np

from ..._util.float_mode import in_default_float_mode
from ..._util.types import Array
from .columns import column_values
from .dtypes import as_numbers

MIN_WEIGHT = 1e-280


@in_default_float_mode
def as_weights(sample_weight: Any, n_rows: int, first_row: int = 0) -> Array:
    """Contiguous float64 weights. A single number stands for equal ones."""
    weights = column_values(sample_weight, "sample_weight")
    if hasattr(sample_weight, "filled") and np.ma.is_masked(sample_weight):
        weights = np.ma.filled(sample_weight.astype(np.float64), np.nan)
    check_weights_shape(weights.shape, n_rows)
    weights = as_numbers(weights.reshape(-1, 1), "sample_weight")[:, 0]
    weights = np.ascontiguousarray(np.broadcast_to(weights, n_rows), np.float64)
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = (~(np.isfinite(weights) & (weights >= 0))).argmax()
        value = weights[row]
        fault = "NaN" if np.isnan(value) else "infinite" if value > 0 else f"negative ({value:g})"
        raise ValueError(
            f"sample_weight is {fault} at row {first_row + row}: "
            "weights must be finite and at least 0"
        )
    return weights


def check_weights_shape(shape: tuple[int, ...], n_rows: int) -> None:
    if shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight has shape {shape}, but must have one value for each row of X: "
            f"({n_rows},)"
        )


@in_default_float_mode
def extremes(weights: Array) -> tuple[float, float]:
    """The heaviest weight, and the lightest that is not zero."""
    return float(weights.max()), float(weights.min(where=weights > 0, initial=np.inf))


def unit_exponent(heaviest: float, lightest: float) -> int | None:
    """The power of two to divide such weights by, or None if they are safe as they are."""
    if not heaviest:
        raise ValueError(
            "sample_weight is zero for every row: at least one weight must be positive"
        )
    exponent = math.frexp(heaviest)[1] - 1
    if abs(exponent) <= 64 and lightest >= MIN_WEIGHT:
        return None
    return max(exponent - 128 * (lightest < heaviest * MIN_WEIGHT), -1022)


@in_default_float_mode
def in_units(weights: Array, exponent: int | None) -> Array:
    if exponent is None:
        return weights
    scaled: Array = np.ldexp(weights, -exponent)
    return np.where(weights > 0, scaled.clip(MIN_WEIGHT), 0.0)


def scale_weights(weights: Array) -> tuple[Array | None, float]:
    """Weights scaled so that they cannot overflow, or None if all are equal, and their unit."""
    heaviest, lightest = extremes(weights)
    exponent = unit_exponent(heaviest, lightest)
    if lightest == heaviest == weights.min():
        return None, heaviest
    return in_units(weights, exponent), math.ldexp(1, exponent or 0)
