"""Arrays, nested lists and tensors."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from .._options import WrongTypeError
from .._types import Array, MatrixLike

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# The dtypes that kernels read in place, and the dtype of the centres for each.
CENTER_DTYPES: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype(code): FLOAT32 if code in "febB" else FLOAT64 for code in "fdebBhHiIlLqQ"
}
MISSING_ADVICE = "drop or fill in missing values first"


def as_dense(X: MatrixLike, name: str) -> Array:
    array = X if type(X) is np.ndarray else _unwrap(X, name)
    if array.ndim != 2 or not array.size:
        check_shape(array.shape, name)
    if array.dtype in CENTER_DTYPES and array.flags.aligned:
        return array
    return as_numbers(array, name)


def is_sliceable(X: MatrixLike) -> bool:
    """Whether X gives its rows by slicing, and has no memory to share: HDF5 or Zarr, say."""
    return (
        hasattr(X, "shape")
        and isinstance(getattr(X, "dtype", None), np.dtype)
        and hasattr(X, "__getitem__")
        and not any(hasattr(type(X), name) for name in ("__array_interface__", "__dlpack__", "nnz"))
    )


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) == 1 and shape[0]:
        raise ValueError(
            f"{name} must be 2-D, but is 1-D with shape {shape}. Reshape your data: "
            f"{name}.reshape(-1, 1) if it is one column, or {name}.reshape(1, -1) if it is one row"
        )
    if shape and not shape[0]:
        raise ValueError(f"{name} has no rows: 0 sample(s) (shape={shape})")
    if len(shape) != 2:
        advice = (
            f"; to cluster its last axis, pass {name}.reshape(-1, {shape[-1]})" if shape else ""
        )
        raise ValueError(f"{name} must be 2-D, rows by columns, but has shape {shape}{advice}")
    if not shape[1]:
        raise ValueError(
            f"{name} has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def as_numbers(array: Array, name: str, column: str | None = None) -> Array:
    """A matrix in a dtype that kernels read. `column` names it, if it is one column of a table."""
    kind, subject = array.dtype.kind, f"column {column} of {name}" if column else name
    if kind == "b":
        return array.view(np.uint8)
    if kind == "c":
        raise ValueError(
            f"Complex data not supported: {subject} has dtype {array.dtype}; "
            "pass the real and imaginary parts as separate columns"
        )
    if kind in "mMV":
        raise WrongTypeError(
            f"{subject} holds {'records' if kind == 'V' else 'dates or times'} ({array.dtype}), "
            "not numbers: leave them out, or convert them to numbers"
        )
    native = array.dtype.newbyteorder("=") if kind in "fiu" else array.dtype
    if native in CENTER_DTYPES:
        return np.require(array, np.dtype(native.char), "A")
    try:
        with np.errstate(over="ignore"):  # the infinity is reported later, with its place
            if kind == "O" and any(issubclass(t, _NOT_REAL) for t in set(map(type, array.flat))):
                raise TypeError  # NumPy would drop an imaginary part or a unit
            return array.astype(np.float64)
    except TypeError, ValueError, OverflowError:
        _raise_for_cell(array, name, column)


_NOT_REAL = (np.complexfloating, np.datetime64, np.timedelta64)


def _raise_for_cell(array: Array, name: str, column: str | None) -> NoReturn:
    for (row, j), value in np.ndenumerate(array):
        place = f"at row {row}, column {column or j}"
        if value is None or type(value).__name__ == "NAType":
            raise ValueError(f"{name} has a missing value (NaN) {place}: {MISSING_ADVICE}")
        try:
            float(str(value) if isinstance(value, _NOT_REAL) else value)
        except (TypeError, ValueError, OverflowError) as error:
            shown = repr(str(value) if isinstance(value, str) else value)[:40]
            reason = "" if isinstance(value, str) else f" ({error})"
            raise WrongTypeError(
                f"{name} holds {shown} {place}, which is not a number{reason}: "
                "leave that column out, or encode it as numbers"
            ) from None
    raise WrongTypeError(f"{name} cannot be read as numbers")


def _unwrap(X: MatrixLike, name: str) -> Array:
    if isinstance(X, Mapping):
        raise WrongTypeError(
            f"{name} is a {type(X).__name__}: pass one of its arrays, or a DataFrame made from it"
        )
    if hasattr(X, "detach"):  # a PyTorch tensor; NumPy has no bfloat16
        X = X.detach().float() if str(X.dtype).endswith("bfloat16") else X.detach()
    if hasattr(X, "filled") and np.ndim(X) == 2 and np.ma.is_masked(X):
        row, column = divmod(int(np.ma.getmaskarray(X).argmax()), X.shape[1])
        raise ValueError(
            f"{name} has a masked value at row {row}, column {column}: {MISSING_ADVICE}"
        )
    if is_sliceable(X) and not hasattr(X, "__array__") and X.shape:
        X = X[0 : X.shape[0]]
    try:
        array = np.asarray(X)
    except ValueError:
        for row, values in enumerate(X):
            if np.size(values) != np.size(X[0]):
                raise ValueError(
                    f"{name} is ragged: row {row} has {np.size(values)} values, "
                    f"but row 0 has {np.size(X[0])}"
                ) from None
        raise
    if not array.ndim and array.dtype.kind in "OSU":
        raise WrongTypeError(
            f"{name} must be an array, a table or a sparse matrix, but is a {type(X).__name__}"
        )
    return array
