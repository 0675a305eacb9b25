"""Checks on values: weights, and finding the place of a fault that a kernel has reported."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from .._types import Array
from . import Matrix
from .dense import MISSING_ADVICE, as_numbers
from .sparse import Csr

BLOCK_VALUES = 1 << 18


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    """Contiguous float64 weights. A single number stands for equal ones."""
    weights = np.asarray(sample_weight)
    if hasattr(sample_weight, "filled") and np.ma.is_masked(sample_weight):
        weights = np.ma.filled(sample_weight.astype(np.float64), np.nan)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but must have one value for each row of X: "
            f"({n_rows},)"
        )
    weights = as_numbers(weights.reshape(-1, 1), "sample_weight")[:, 0]
    weights = np.ascontiguousarray(np.broadcast_to(weights, n_rows), np.float64)
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = (~(np.isfinite(weights) & (weights >= 0))).argmax()
        value = weights[row]
        fault = "NaN" if np.isnan(value) else "infinite" if value > 0 else f"negative ({value:g})"
        raise ValueError(
            f"sample_weight is {fault} at row {row}: weights must be finite and at least 0"
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero for every row: at least one weight must be positive"
        )
    return weights


def check_finite(matrix: Matrix, name: str, names: list[Any] | None = None) -> None:
    """Raise for the first NaN or infinity, if there is one."""
    faults = []
    for values, start in _blocks(matrix):
        if not (finite := np.isfinite(values)).all():
            faults.append(_cell(matrix, values, start, finite.argmin()))
    if faults:
        row, column, value = min(faults)
        place = f"at row {row}, column {repr(names[column]) if names else column}"
        if np.isnan(value):
            raise ValueError(f"{name} has a missing value (NaN) {place}: {MISSING_ADVICE}")
        raise ValueError(f"{name} has an infinite value ({value}) {place}: drop or clip it first")


def raise_for_size(matrices: dict[str, Matrix], names: list[Any] | None) -> NoReturn:
    """Blame the largest value for a squared distance, or a sum of them, that overflowed."""
    largest = [
        (abs(cell[2]), name, cell)
        for name, matrix in matrices.items()
        for values, start in _blocks(matrix)
        for cell in [_cell(matrix, values, start, np.abs(values, dtype=np.float64).argmax())]
    ]
    _, name, (row, column, value) = max(largest)
    if abs(value) < 1e100:
        raise ValueError("the weighted inertia overflows float64: scale sample_weight down")
    raise ValueError(
        f"squared distances overflow float64: {name} has the value {value:g} at row {row}, column "
        f"{repr(names[column]) if names else column}; scale the data or the weights down"
    )


def _blocks(matrix: Matrix) -> Iterator[tuple[Array, tuple[int, int]]]:
    """Pieces of the stored values, each with the row and column of its corner."""
    column = 0
    for part in (matrix.values[:, None],) if isinstance(matrix, Csr) else matrix:
        size = max(1, BLOCK_VALUES // part.shape[1])
        for row in range(0, len(part), size):
            yield part[row : row + size], (row, column)
        column += part.shape[1]


def _cell(
    matrix: Matrix, values: Array, start: tuple[int, int], offset: Any
) -> tuple[int, int, float]:
    i, j = divmod(int(offset), values.shape[1])
    row, column = start[0] + i, start[1] + j
    if isinstance(matrix, Csr):
        row, column = int(np.searchsorted(matrix.starts, row, "right")) - 1, matrix.columns[row]
    return row, int(column), float(values[i, j])
