"""SciPy's sparse arrays and matrices."""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.data.sparse_rows import has_duplicate_columns
from ..._util.types import Array
from .dense import check_shape
from .dtypes import CENTER_DTYPES, as_numbers

MAX_COLUMNS = 2**31 - 1


class Csr(NamedTuple):
    """A checked CSR matrix, with no column twice in a row."""

    starts: Array  # int64
    columns: Array  # int32
    values: Array  # float32 where that holds them, else float64
    d: int

    def take(self, rows: Array) -> Csr:
        """A copy of these rows."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], lengths.cumsum()], dtype=np.int64)
        places = np.arange(starts[-1]) + (self.starts[rows] - starts[:-1]).repeat(lengths)
        return Csr(starts, self.columns[places], self.values[places], self.d)


# Dense parts side by side (one matrix, or a table's columns), or a sparse matrix.
type Matrix = tuple[Array, ...] | Csr


def csr_from_columns(rows: list[Array], values: list[Array], n: int, dtype: np.dtype[Any]) -> Csr:
    """From the row numbers and the values that each column stores."""
    all_rows = np.concatenate(rows)
    order = np.argsort(all_rows, kind="stable")
    starts = np.concatenate([[0], np.bincount(all_rows, minlength=n).cumsum()], dtype=np.int64)
    columns = np.arange(len(rows), dtype=np.int32).repeat([len(own) for own in rows])
    return Csr(starts, columns[order], np.concatenate(values, dtype=dtype)[order], len(rows))


def as_csr(X: Any, name: str) -> tuple[Csr, np.dtype[Any]]:
    """The matrix, and the dtype of its centres."""
    check_shape(X.shape, name, X)
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(f"{name} has {X.shape[1]:,} columns, but the limit is {MAX_COLUMNS:,}")
    _check_structure(X, name)  # SciPy's own conversions trust it
    csr = X.tocsr()
    starts, columns = _structure(csr)
    if has_duplicate_columns(starts, columns, X.shape[1]):
        csr = type(csr)((csr.data, csr.indices, csr.indptr), csr.shape, copy=True)
        csr.sum_duplicates()
        starts, columns = _structure(csr)
    values = as_numbers(csr.data[: len(columns), None], name)[:, 0]
    floats = np.require(values, np.result_type(values.dtype, np.float32), ["C", "A"])
    return Csr(starts, columns, floats, X.shape[1]), CENTER_DTYPES[values.dtype]


def _structure(csr: Any) -> tuple[Array, Array]:
    starts = np.require(csr.indptr, np.int64, ["C", "A"])
    return starts, np.require(csr.indices[: starts[-1]], np.int32, ["C", "A"])


def _check_structure(X: Any, name: str) -> None:
    corrupt = f"{name} is a corrupt {X.format.upper()} matrix"
    if X.format == "coo":
        for axis, indices, limit in zip(("row", "column"), (X.row, X.col), X.shape, strict=True):
            if (entry := _first_outside(indices, limit)) is not None:
                raise ValueError(f"{corrupt}: entry {entry} has {axis} index {indices[entry]}")
    if X.format not in ("csr", "csc", "bsr"):
        return
    height, width = getattr(X, "blocksize", (1, 1))
    line, across, n_lines, limit = "row", "column", X.shape[0] // height, X.shape[1] // width
    if X.format == "csc":
        line, across, n_lines, limit = across, line, limit, n_lines
    starts = X.indptr
    if len(starts) != n_lines + 1 or starts[0] != 0:
        raise ValueError(f"{corrupt}: indptr must start at 0 and have {n_lines + 1} entries")
    if (falls := starts[1:] < starts[:-1]).any():
        raise ValueError(f"{corrupt}: indptr decreases at {line} {falls.argmax()}")
    if starts[-1] > (stored := min(len(X.indices), len(X.data))):
        raise ValueError(f"{corrupt}: indptr ends at {starts[-1]}, past its {stored} entries")
    if (entry := _first_outside(X.indices[: starts[-1]], limit)) is not None:
        raise ValueError(
            f"{corrupt}: {line} {np.searchsorted(starts, entry, 'right') - 1} has {across} index "
            f"{X.indices[entry]}, outside 0 to {limit - 1}"
        )


def _first_outside(indices: Array, limit: int) -> int | None:
    if not len(indices) or (indices.min() >= 0 and indices.max() < limit):
        return None
    return int(((indices < 0) | (indices >= limit)).argmax())
