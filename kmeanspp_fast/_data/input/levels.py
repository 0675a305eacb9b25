"""Reading a column of categories, from any container."""

import datetime
from numbers import Real
from typing import Any

import numpy as np

from ..._util.options import WrongTypeError
from ..._util.types import Array
from .columns import is_arrow, is_from

MAX_DIRECT_RANGE = 1 << 12  # integers that span no more are their own codes


def factorize(column: Any, subject: str) -> tuple[Array, list[Any]]:
    """A code for each row, and the value that each code stands for.

    The values are in no order, and some may be unused or missing. The code -1 is missing too.
    """
    try:
        codes, values = _factorize(column)
        hash(tuple(values))
    except (TypeError, NotImplementedError) as error:
        raise WrongTypeError(
            f"{subject} holds values that cannot be categories ({error}): each argument must be a "
            "string, a number or a date"
        ) from None
    return codes, values


def _factorize(column: Any) -> tuple[Array, list[Any]]:
    if is_from("pandas", "Series", column):
        if hasattr(array := column.array, "categories"):
            return array.codes, array.categories.tolist()
        codes, values = column.factorize()
        return codes, values.tolist()
    if is_from("polars", "Series", column):
        import polars as pl

        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Null):
            return _factorize(np.fromiter(column.to_list(), object))
        column = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
        codes = column.rank("dense").cast(pl.Int32).fill_null(0).to_numpy() - 1
        return codes, column.drop_nulls().unique().sort().to_list()
    if is_arrow(column):
        encoded = column.dictionary_encode()
        encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
        return np.asarray(
            encoded.indices.cast("int32").fill_null(-1)
        ), encoded.dictionary.to_pylist()
    if np.ma.isMaskedArray(column):
        codes, values = _factorize(column.data)
        return np.where(np.ma.getmaskarray(column), -1, codes.astype(np.intp)), values
    if column.dtype.kind in "OT":
        seen: dict[Any, int] = {}
        codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in column), np.intp)
        return codes, list(seen)
    if column.dtype.kind in "iu":
        column = np.ascontiguousarray(column)
        least, most = int(column.min()), int(column.max())
        if most - least < min(MAX_DIRECT_RANGE, np.iinfo(column.dtype).max):
            return column - least, list(range(least, most + 1))
    if column.dtype.kind in "mM":  # finer units would become integers
        column = column.astype(f"{column.dtype.kind}8[us]")
    values, codes = np.unique(column, return_inverse=True)
    return codes, values.tolist()


def level_order(value: Any) -> tuple[bool, Any]:
    """A sort key: numbers in ascending order, and then all else by the code points of its text."""
    return (False, value) if isinstance(value, Real | np.bool_) else (True, str(value))


def level_key(value: Any) -> Any:
    """What a value is matched by. Containers differ in their types of date, and in precision."""
    if hasattr(value, "to_pydatetime"):
        return value.to_pydatetime(warn=False)
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    return value
