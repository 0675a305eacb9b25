"""k-means++ under Manhattan distance, or under the user's own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.memory import Data
from .._kernels.search.metrics import CalledSearch, ManhattanSearch
from .._ops.passes import check_values
from .._util.options import WrongTypeError
from .._util.types import Array
from .kmeans_plusplus import plusplus

ROUNDING = 1e-6  # a distance this far below zero is taken for zero


def manhattan_plusplus(
    data: Data, k: int, seed: int, trials: int | None, given: Array | None
) -> tuple[Array, Array, int]:
    return plusplus(data, k, seed, trials, given, lambda C: ManhattanSearch(data.rows(), C))


def called_plusplus(
    data: Data,
    k: int,
    seed: int,
    trials: int | None,
    given: Array | None,
    metric: Callable[[Array, Array], Any],
) -> tuple[Array, Array, int]:
    """`metric` takes two rows, and returns their distance."""
    check_values(data)
    data.n_threads = 1
    reader, index = data.rows(), np.empty(1, np.intp)
    errors: list[BaseException] = []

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

    try:
        return plusplus(
            data, k, seed, trials, given, lambda C: CalledSearch(data.rows(), C, distance, errors)
        )
    finally:
        if errors:
            raise errors[0] from None
