"""pandas and Polars frames, and Arrow tables."""

import contextlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._util.types import Array
from .columns import column_values
from .dense import as_dense, check_shape
from .dtypes import CENTER_DTYPES, FLOAT32, FLOAT64, as_numbers, center_dtype, missing_advice
from .sparse import Csr, Matrix, csr_from_columns

MAX_COPIED_BYTES = 1 << 22  # a smaller pandas frame is quicker to copy than to take apart
ENTRY_BYTES = 12  # of a sparse matrix: a value and its column


def column_names(X: Any) -> list[Any] | None:
    """A table's column names, or None for anything else."""
    names = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", None)
    return None if names is None else list(names)


def feature_names(X: Any) -> list[Any] | None:
    """A name for each column of the matrix. A column of vectors gives "name[0]" and so on."""
    names = column_names(X)
    if names is None:
        return None
    widths = [column_values(column[:1], "X").size for column in table_columns(X)]
    return [
        name if width == 1 else f"{name}[{place}]"
        for name, width in zip(names, widths, strict=True)
        for place in range(width)
    ]


def select_columns(X: Any, wanted: list[Any] | None, name: str = "X") -> Any:
    """A table with just these columns, in this order. Anything else is returned as it is."""
    names = None if wanted is None or hasattr(type(X), "collect") else column_names(X)
    if names is None or wanted is None or names == wanted:
        return X
    counts = Counter(names)
    if missing := [column for column in wanted if column not in counts]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        shown = ", ".join(map(repr, missing[:5])) + more
        raise ValueError(f"{name} lacks the column{'s' * (len(missing) > 1)} {shown} of the model")
    counts += Counter(wanted)
    if repeated := [column for column in wanted if counts[column] > 2]:
        raise ValueError(
            f"{name} cannot be matched by name, since several columns are called {repeated[0]!r}"
        )
    return X.select(wanted) if hasattr(type(X), "column_names") else X[wanted]


def select_shared_columns(X: Any, other: Any, name: str) -> Any:
    """The columns of the table `other`, if X has them all. Otherwise columns go by position."""
    wanted = column_names(other)
    names = wanted and column_names(X)
    if wanted and names and set(wanted) <= set(names):
        return select_columns(X, wanted, name)
    return X


def check_weights_index(X: Any, sample_weight: Any) -> None:
    """Weights go by position, so a pandas Series with another index must be a mistake."""
    if not all(hasattr(type(v), "iloc") and not is_lazy_table(v) for v in (X, sample_weight)):
        return
    if len(X) == len(sample_weight) and not X.index.equals(sample_weight.index):
        pairs = list(zip(X.index, sample_weight.index, strict=True))
        row = next((i for i, (ours, theirs) in enumerate(pairs) if repr(ours) != repr(theirs)), -1)
        if row >= 0:
            raise ValueError(
                f"sample_weight's index is not that of X: row {row} is {pairs[row][0]!r} in X, and "
                f"{pairs[row][1]!r} in sample_weight; pass sample_weight.loc[X.index], or its "
                "to_numpy() to go by position"
            )


def is_lazy_table(X: Any) -> bool:
    """Whether this is a Dask DataFrame or Series."""
    return hasattr(type(X), "to_dask_array")


def table_columns(X: Any) -> list[Any]:
    if hasattr(type(X), "iloc"):
        return [column for _, column in X.items()]
    return list(X.get_columns() if hasattr(X, "get_columns") else X.columns)


def table_matrix(X: Any, name: str, parse_text: bool) -> tuple[Matrix, np.dtype[Any]] | None:
    """A table's values, each column in its own dtype and, where possible, its own memory.

    Returns the centres' dtype too, or None if X is not a table.
    """
    if hasattr(type(X), "collect"):
        raise TypeError(f"{name} is a lazy {type(X).__name__}: call its collect() first")
    names = column_names(X)
    if names is None:
        return None
    check_shape(tuple(X.shape), name, X)
    if hasattr(type(X), "iloc"):
        dtypes = set(X.dtypes)
        if len(dtypes) == 1 and (dtype := next(iter(dtypes))) in CENTER_DTYPES:
            may_copy = X.size * dtype.itemsize <= MAX_COPIED_BYTES
            with contextlib.suppress(ValueError):  # the columns do not lie in one block
                array = X.to_numpy() if may_copy else np.asarray(X, copy=False)
                return (as_dense(array, name),), CENTER_DTYPES[dtype]
        if any(hasattr(dtype, "fill_value") for dtype in dtypes) and (
            sparse := _sparse_frame(X, name, parse_text)
        ):
            return sparse
    parts = tuple(
        _as_part(column, name, repr(label), parse_text)
        for column, label in zip(table_columns(X), names, strict=True)
    )
    return parts, common_dtype(parts)


def _as_part(column: Any, name: str, label: str, parse_text: bool) -> Array:
    subject = f"column {label} of {name}"
    values = column_values(column, subject)
    if values.ndim > 2 or not values.size:
        raise ValueError(
            f"{subject} must hold a number or a vector in each row, but each has shape "
            f"{values.shape[1:]}: leave that column out"
        )
    return as_numbers(values.reshape(len(values), -1), name, label, parse_text)


def common_dtype(parts: Iterable[Array]) -> np.dtype[Any]:
    return FLOAT64 if any(center_dtype(part.dtype) is FLOAT64 for part in parts) else FLOAT32


def _sparse_frame(X: Any, name: str, parse_text: bool) -> tuple[Csr, np.dtype[Any]] | None:
    """A pandas frame with sparse columns, or None if it is better read column by column."""
    rows, values, dense_bytes = [], [], 0
    for label, column in X.items():
        array = column.array
        is_sparse = hasattr(array, "sp_values") and array.sp_values.dtype.kind in "biuf"
        if is_sparse and array.fill_value == 0:
            rows.append(array.sp_index.indices)
            values.append(as_numbers(array.sp_values[:, None], name, repr(label))[:, 0])
        else:
            part = _as_part(column, name, repr(label), parse_text)
            if part.shape[1] > 1:
                return None
            # Gaps in a sparse column are NaN by default, and would fill the whole matrix.
            if (missing := np.isnan(part)).any():
                raise ValueError(
                    f"{name} has a missing value (NaN) at row {missing.argmax()}, column "
                    f"{label!r}: {missing_advice(name)}"
                )
            rows.append(np.flatnonzero(part))
            values.append(part[rows[-1], 0])
        dense_bytes += len(X) * values[-1].itemsize * is_sparse
    if ENTRY_BYTES * sum(map(len, rows)) > dense_bytes:
        return None
    dtype = common_dtype(values)
    return csr_from_columns(rows, values, len(X), dtype), dtype
