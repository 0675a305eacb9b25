"""Telling a table's numbers from its dates and its categories."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..._util.options import WrongTypeError
from ..._util.types import Array, MatrixLike
from .columns import column_values, is_arrow, is_column, is_from
from .dense import check_shape, unwrap
from .dtypes import as_numbers, is_missing
from .tables import column_names, table_columns

NUMBER, DATE, DURATION, CATEGORY = "number", "date", "duration", "category"
TIME_DTYPES = {DATE: "M8[us]", DURATION: "m8[us]"}


def split_columns(X: MatrixLike, name: str) -> list[Any]:
    """The columns of a table, or of an array of any dtype, each in its own container."""
    if hasattr(type(X), "collect"):
        raise TypeError(f"{name} is a lazy {type(X).__name__}: call its collect() first")
    if hasattr(X, "nnz"):
        raise WrongTypeError(f"sparse input is not supported for categories: pass {name}.toarray()")
    if column_names(X) is not None:
        check_shape(tuple(X.shape), name, X)
        return table_columns(X)
    if is_column(X):
        check_shape((len(X), 1), name, X)
        return [X]
    if isinstance(X, list | tuple):  # NumPy would turn numbers that stand beside text into text
        X = np.array(X, object)
    array = X if np.ma.isMaskedArray(X) else unwrap(X, name)
    if array.dtype.names and array.ndim == 1 and len(array):
        return [array[field] for field in array.dtype.names]
    array = array[:, None] if array.ndim == 1 else array
    check_shape(array.shape, name, X)
    if array.dtype.kind == "c":
        as_numbers(array, name)
    return list(array.T)


def kind_of(column: Any) -> str:
    if is_arrow(column):
        import pyarrow.types as types

        if types.is_dictionary(column.type) or types.is_string(column.type):
            return CATEGORY
    elif is_from("polars", "Series", column):
        if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
            return CATEGORY
    elif getattr(column.dtype, "name", None) in ("category", "str", "string"):
        return CATEGORY
    is_held_by_numpy = isinstance(getattr(column, "dtype", None), np.dtype)
    values = np.asarray(column) if is_held_by_numpy else column_values(column, "X")
    if values.dtype.kind != "O":
        kinds = {"M": DATE, "m": DURATION} | dict.fromkeys("iuf", NUMBER)
        return kinds.get(values.dtype.kind, CATEGORY)
    samples = {type(cell): cell for cell in values if not is_missing(cell)}
    found = set(map(_kind_of_value, samples.values()))
    return found.pop() if len(found) == 1 else CATEGORY


def _kind_of_value(value: Any) -> str:
    if isinstance(value, datetime.date | np.datetime64):
        return DATE
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return DURATION
    return NUMBER if type(value) is not bool and isinstance(value, Real | Decimal) else CATEGORY


def as_quantities(column: Any, kind: str, name: str, label: str) -> Array:
    """One column, with NaN for what is missing. Times are in seconds, and dates from 1970 UTC."""
    is_masked = np.ma.isMaskedArray(column)
    values = column.data if is_masked else column_values(column, f"column {label} of {name}")
    if values.ndim > 1:
        raise ValueError(f"column {label} of {name} holds vectors: give each value its own column")
    if kind == NUMBER:
        numbers = as_numbers(values[:, None], name, label)
    else:
        numbers = _seconds(values, kind, f"column {label} of {name}")[:, None]
    return np.where(np.ma.getmaskarray(column)[:, None], np.nan, numbers) if is_masked else numbers


def _seconds(values: Array, kind: str, subject: str) -> Array:
    if values.dtype.kind == "O":
        present = [cell for cell in values if not is_missing(cell)]
        is_right = all(_kind_of_value(cell) == kind for cell in present)
        values = np.fromiter(map(_without_zone, values), object)
    else:
        is_right = values.dtype.kind == TIME_DTYPES[kind][0] or all(map(is_missing, values))
    if not is_right:
        raise WrongTypeError(f"{subject} must hold {kind}s, as it did in the fit")
    times = values.astype(TIME_DTYPES[kind])
    return np.where(np.isnat(times), np.nan, times.view(np.int64) / 1e6)


def _without_zone(value: Any) -> Any:
    if is_missing(value):
        return None
    is_zoned = getattr(value, "tzinfo", None) is not None
    return value.astimezone(datetime.UTC).replace(tzinfo=None) if is_zoned else value


def from_seconds(seconds: Array, kind: str) -> list[Any]:
    microseconds: Array = np.rint(seconds * 1e6).astype(np.int64)
    times: list[Any] = microseconds.view(TIME_DTYPES[kind]).tolist()
    return times
