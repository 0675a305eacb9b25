"""One column of pandas, Polars or Arrow, which may hold a vector in each row."""

import sys
from typing import Any

import numpy as np

from ..._util.types import Array
from .dense import holds_vectors, stack_vectors


def is_column(X: Any) -> bool:
    return is_from("polars", "Series", X) or is_arrow(X) or is_from("pandas", "Series", X)


def column_values(column: Any, subject: str) -> Array:
    """A value or a vector for each row, in the column's own memory where that is possible."""
    if is_from("polars", "Series", column):
        column = _readable_polars(column)
    elif is_from("pandas", "ArrowDtype", getattr(column, "dtype", None)):
        column = column.array.__arrow_array__()
    if is_arrow(column) and (vectors := _arrow_vectors(column)) is not None:
        return vectors
    values = np.asarray(column.compute() if hasattr(column, "compute") else column)  # from Dask
    return stack_vectors(values, subject) if values.ndim == 1 and holds_vectors(values) else values


def is_from(library: str, class_name: str, value: Any) -> bool:
    module = sys.modules.get(library)  # loaded already, if the value is from it
    return module is not None and isinstance(value, getattr(module, class_name))


def is_arrow(column: Any) -> bool:
    return is_from("pyarrow", "Array", column) or is_from("pyarrow", "ChunkedArray", column)


def _readable_polars(column: Any) -> Any:
    import polars as pl

    if column.dtype == pl.List and len(column) and not column.null_count():
        lengths = column.list.len()
        if lengths.min() == lengths.max() > 0:
            column = column.list.to_array(lengths[0])
    is_vector = column.dtype == pl.Array
    inner = column.dtype.inner if is_vector else column.dtype
    if inner in (pl.Int128, pl.UInt128, pl.Decimal):  # NumPy has none of them
        return column.cast(pl.Array(pl.Float64, column.dtype.size) if is_vector else pl.Float64)
    return column


def _arrow_vectors(column: Any) -> Array | None:
    """None unless the rows are lists of one length, with none missing."""
    import pyarrow as pa
    import pyarrow.compute as pc

    stored_type = getattr(column.type, "storage_type", column.type)  # as of a tensor column
    is_list = isinstance(stored_type, pa.FixedSizeListType | pa.ListType | pa.LargeListType)
    if not is_list or column.null_count or not len(column):
        return None
    lists = column.cast(stored_type)
    lengths = pc.min_max(pc.list_value_length(lists))
    if lengths["min"] != lengths["max"]:
        return None
    return np.asarray(pc.list_flatten(lists)).reshape(len(lists), lengths["min"].as_py())
