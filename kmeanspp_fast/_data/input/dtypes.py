"""The dtypes that kernels read, and turning other values into them."""

from typing import Any, NoReturn

import numpy as np

from ..._util.options import WrongTypeError
from ..._util.types import Array

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# NumPy's dtypes that kernels read in place, and the dtype of the centres for each.
CENTER_DTYPES: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype(code): FLOAT32 if code in "febB" else FLOAT64 for code in "fdebBhHiIlLqQ"
}
# NumPy would convert these to floats, and so drop an imaginary part or a unit.
_NOT_REAL = (np.complexfloating, np.datetime64, np.timedelta64)
_TEXT = (str, bytes)
_HAVE_NAN = (float, np.floating, np.datetime64, np.timedelta64)


def missing_advice(name: str) -> str:
    advice = "drop or fill in missing values first"
    return f"{advice}, or pass missing='ignore' to kmeans" if name.endswith("X") else advice


def is_missing(cell: Any) -> bool:
    """For None, NaN, and pandas' NA and NaT."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, _HAVE_NAN) and cell != cell


def center_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """For a dtype that `as_numbers` gives. The one that is not NumPy's own is bfloat16."""
    return CENTER_DTYPES.get(dtype, FLOAT32)


def is_read_in_place(dtype: np.dtype[Any]) -> bool:
    return dtype in CENTER_DTYPES or dtype.kind == "b" or dtype.name == "bfloat16"


def as_numbers(
    array: Array, name: str, column: str | None = None, parse_text: bool = False
) -> Array:
    """A matrix in a dtype that kernels read. `column` names it, if it is one column of a table.

    Text is refused, unless `parse_text` is set and it spells numbers.
    """
    kind, subject = array.dtype.kind, f"column {column} of {name}" if column else name
    if kind == "b":
        return array.view(np.uint8)
    if kind == "c":
        raise ValueError(
            f"Complex data not supported: {subject} has dtype {array.dtype}; "
            "pass the real and imaginary parts as separate columns"
        )
    native = array.dtype.newbyteorder("=") if kind in "fiu" else array.dtype
    if native in CENTER_DTYPES:
        return np.require(array, np.dtype(native.char), "A")
    if is_read_in_place(native):
        return np.require(array, None, "A")
    if np.can_cast(native, FLOAT32):  # the narrower types of the ml_dtypes package
        return array.astype(FLOAT32)
    if kind in "mMV":
        raise WrongTypeError(
            f"{subject} holds {'records' if kind == 'V' else 'dates or times'} ({array.dtype}), "
            "not numbers: leave them out, or convert them to numbers"
        )
    refused = _NOT_REAL if parse_text else _NOT_REAL + _TEXT
    types = set(map(type, array.flat)) if kind == "O" else {array.dtype.type}
    if any(issubclass(cell_type, refused) for cell_type in types):
        _raise_for_cell(array, name, column, refused)
    if any(cell_type.__name__ == "NAType" for cell_type in types):
        array = np.where(np.vectorize(is_missing, [bool])(array), np.nan, array)
    try:
        with np.errstate(over="ignore"):  # the infinity is reported later, with its place
            return array.astype(np.float64)
    except TypeError, ValueError, OverflowError:
        _raise_for_cell(array, name, column, refused)


def _raise_for_cell(
    array: Array, name: str, column: str | None, refused: tuple[type, ...]
) -> NoReturn:
    for (row, j), value in np.ndenumerate(array):
        place = f"at row {row}, column {column or j}"
        if value is None or type(value).__name__ == "NAType":
            continue
        if isinstance(value, _TEXT):
            value = value.item() if isinstance(value, np.generic) else value
        try:
            if not isinstance(value, refused):
                float(value)
                continue
            reason = type(value).__name__
        except (TypeError, ValueError, OverflowError) as error:
            reason = str(error)
        is_text = isinstance(value, _TEXT)
        raise WrongTypeError(
            f"{name} holds {repr(value)[:40]} {place}, which is not a number "
            f"({'it is text' if is_text else reason}): leave that column out, or convert it to "
            f"numbers{'; kprototypes clusters a table with text' * (is_text and name == 'X')}"
        )
    raise WrongTypeError(f"{name} cannot be read as numbers")
