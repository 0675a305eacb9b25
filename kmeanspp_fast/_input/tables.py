"""pandas and Polars frames, and Arrow tables."""

from collections import Counter
from typing import Any

import numpy as np

from .._types import Array
from .dense import CENTER_DTYPES, as_dense, as_numbers, check_shape


def column_names(X: Any) -> list[Any] | None:
    """A table's column names, or None for anything else."""
    names = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", None)
    return None if names is None else list(names)


def check_column_order(X: Any, centers: Any, name: str) -> None:
    """Columns go by position, so the same names in another order must be a mistake."""
    theirs = column_names(centers)
    ours = theirs and column_names(X)
    if ours and theirs and ours != theirs and Counter(ours) == Counter(theirs):
        place = next(i for i, column in enumerate(ours) if column != theirs[i])
        raise ValueError(
            f"X and {name} have the same columns in different orders: column {place} is "
            f"{ours[place]!r} in X, and {theirs[place]!r} in {name}; reorder one of them"
        )


def is_lazy_table(X: Any) -> bool:
    """Whether this is a Dask DataFrame."""
    return hasattr(type(X), "to_dask_array") and hasattr(type(X), "itertuples")


def table_parts(X: Any, name: str) -> tuple[Array, ...] | None:
    """A table's values, each column in its own dtype and, where possible, its own memory."""
    if hasattr(type(X), "collect"):
        raise TypeError(f"{name} is a lazy {type(X).__name__}: call its collect() first")
    names = column_names(X)
    if names is None:
        return None
    check_shape(tuple(X.shape), name)
    if hasattr(type(X), "iloc"):
        dtypes = set(X.dtypes)
        if len(dtypes) == 1 and dtypes.pop() in CENTER_DTYPES:
            return (as_dense(X.to_numpy(), name),)
        columns = [column for _, column in X.items()]
    else:
        columns = X.get_columns() if hasattr(X, "get_columns") else X.columns
    return tuple(
        _as_column(column, name, repr(label)) for column, label in zip(columns, names, strict=True)
    )


def _as_column(column: Any, name: str, label: str) -> Array:
    values = np.asarray(column)
    if values.ndim != 1:
        raise ValueError(f"column {label} of {name} is nested: pass its to_numpy() as {name}")
    return as_numbers(values[:, None], name, label)
