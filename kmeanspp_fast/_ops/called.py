"""Searching under a metric that is the user's own function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.memory import Data
from .._kernels.search.metrics import CalledSearch
from .._util.options import WrongTypeError
from .._util.types import Array

ROUNDING = 1e-6  # a distance this far below zero is taken for zero


def called_search(
    data: Data, centers: Array, squares: bool, metric: Callable[[Array, Array], Any]
) -> CalledSearch:
    """`metric` takes two rows, and returns their distance. `Data.check` raises what it raised."""
    reader, index = data.rows(), np.empty(1, np.intp)

    def distance(number: int, center: Array) -> float:
        index[0], row = number, np.empty((1, data.d), data.dtype)
        reader.copy(index, row)
        value = metric(row[0], center.copy())
        try:
            gap = float(value)
        except TypeError, ValueError:
            raise WrongTypeError(
                f"metric must return one number for two rows, but returned {value!r:.60}"
            ) from None
        if not (gap >= -ROUNDING and gap * gap < math.inf):
            raise ValueError(
                f"metric returned {gap} for row {number} and a center: "
                "a distance must be at least 0, and its square finite"
            )
        return max(gap, 0.0)

    return CalledSearch(data.rows(), centers, squares, distance)
