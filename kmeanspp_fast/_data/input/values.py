"""Finding the place of a fault that a kernel has reported."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NoReturn

import numpy as np

from ..._util.types import Array
from .dtypes import missing_advice
from .sparse import Csr, Matrix

BLOCK_VALUES = 1 << 18


def check_finite(
    matrix: Matrix,
    name: str,
    names: list[Any] | None = None,
    first_row: int = 0,
    allows_nan: bool = False,
) -> None:
    """Raise for the first NaN or infinity, if there is one. `first_row` numbers a chunk's rows."""
    faults = []
    for values, start in _blocks(matrix):
        if not (finite := ~np.isinf(values) if allows_nan else np.isfinite(values)).all():
            faults.append(_cell(matrix, values, start, finite.argmin()))
    if faults:
        row, column, value = min(faults)
        place = f"at row {first_row + row}, column {repr(names[column]) if names else column}"
        if np.isnan(value):
            raise ValueError(f"{name} has a missing value (NaN) {place}: {missing_advice(name)}")
        raise ValueError(f"{name} has an infinite value ({value}) {place}: drop or clip it first")


def raise_for_size(
    matrices: dict[str, Matrix], names: list[Any] | None, first_row: int = 0
) -> NoReturn:
    """Blame the largest value for a squared distance, or a sum of them, that overflowed."""
    largest = [
        (abs(cell[2]), name, cell)
        for name, matrix in matrices.items()
        for values, start in _blocks(matrix)
        for cell in [_cell(matrix, values, start, _magnitudes(values).argmax())]
    ]
    _, name, (row, column, value) = max(largest, key=itemgetter(0))  # X, if a centre copies its row
    row += first_row * (name == "X")
    if abs(value) < 1e100:
        raise ValueError("the weighted inertia overflows float64: scale sample_weight down")
    raise ValueError(
        f"sums or squared distances overflow float64: {name} has the value {value:g} at row "
        f"{row}, column {repr(names[column]) if names else column}; scale the data or the weights "
        "down"
    )


def _magnitudes(values: Array) -> Array:
    """With zeros for missing values."""
    magnitudes: Array = np.abs(values, dtype=np.float64)
    return np.fmax(magnitudes, 0, out=magnitudes)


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
