"""Arrays, nested lists and tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._util.options import WrongTypeError
from ..._util.types import Array, MatrixLike
from .dtypes import CENTER_DTYPES, as_numbers, is_missing, missing_advice


def as_dense(X: MatrixLike, name: str, like_sklearn: bool = False) -> Array:
    array = X if type(X) is np.ndarray else unwrap(X, name)
    if array.dtype.kind == "O" and array.shape[1:] in ((), (1,)) and holds_vectors(array.ravel()):
        array = stack_vectors(array.ravel(), name)
    if array.ndim == 1 and array.dtype.kind not in "biuf":  # no reshape would make numbers of text
        as_numbers(array[:, None], name, parse_text=like_sklearn)
    if array.ndim == 1 and len(array) and not like_sklearn:
        array = array[:, None]
    if array.ndim != 2 or not array.size:
        check_shape(array.shape, name, X)
    if array.dtype in CENTER_DTYPES and array.flags.aligned:
        return array
    return as_numbers(array, name, parse_text=like_sklearn)


def is_sliceable(X: MatrixLike) -> bool:
    """Whether X gives its rows by slicing, and has no memory to share: HDF5 or Zarr, say."""
    return (
        hasattr(X, "shape")
        and isinstance(getattr(X, "dtype", None), np.dtype)
        and hasattr(X, "__getitem__")
        and not any(hasattr(type(X), name) for name in ("__array_interface__", "__dlpack__", "nnz"))
        # xarray has no public way to tell a loaded array from one that is still in its file.
        and not getattr(X, "_in_memory", False)
    )


def check_shape(shape: tuple[int, ...], name: str, X: MatrixLike) -> None:
    """X only decides how the advice is spelled."""
    if shape and not shape[0]:
        raise ValueError(f"{name} has no rows: 0 sample(s) (shape={shape})")
    if len(shape) == 2 and not shape[1]:
        raise ValueError(
            f"{name} has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if len(shape) == 2:
        return
    if hasattr(X, "reshape") and hasattr(X, "ndim"):  # Polars' `reshape` takes other arguments
        array = name
    elif hasattr(X, "__dlpack__") and not hasattr(X, "__array__"):
        array = f"np.from_dlpack({name})"
    else:
        array = f"np.asarray({name})"
    if len(shape) == 1:
        raise ValueError(
            f"{name} must be 2-D, but is 1-D with shape {shape}. Reshape your data: "
            f"{array}.reshape(-1, 1) if it is one column, "
            f"or {array}.reshape(1, -1) if it is one row"
        )
    advice = f"; to cluster its last axis, pass {array}.reshape(-1, {shape[-1]})" if shape else ""
    if len(shape) == 3 and name == "X":
        advice += "; to cluster each of its matrices, call kmeans_many"
    raise ValueError(f"{name} must be 2-D, rows by columns, but has shape {shape}{advice}")


def holds_vectors(cells: Array) -> bool:
    """Whether a column's first value that is not missing is a vector."""
    if cells.dtype.kind != "O":
        return False
    first = next((cell for cell in cells if not is_missing(cell)), None)
    return first is not None and not hasattr(first, "nnz") and np.ndim(first) >= 1


def stack_vectors(cells: Any, subject: str) -> Array:
    """A matrix from one vector a row. A model that was given one input returns a row of one."""
    try:
        stacked = np.array(list(cells))
        is_rows = isinstance(cells, np.ndarray) and stacked.ndim == 3 and stacked.shape[1] == 1
        return stacked[:, 0] if is_rows else stacked
    except ValueError:
        for row, cell in enumerate(cells):
            if is_missing(cell):
                raise ValueError(
                    f"{subject} has a missing value at row {row}: drop or fill in that vector first"
                ) from None
            if np.size(cell) != np.size(cells[0]):
                raise ValueError(
                    f"{subject} is ragged: row {row} has {np.size(cell)} values, "
                    f"but row 0 has {np.size(cells[0])}"
                ) from None
        raise


def unwrap(X: MatrixLike, name: str) -> Array:
    if isinstance(X, Mapping):
        raise WrongTypeError(
            f"{name} is a {type(X).__name__}: pass one of its arrays, or a DataFrame made from it"
        )
    if isinstance(X, list | tuple):
        if X and len(getattr(X[0], "shape", ())) == 2:
            raise ValueError(
                f"{name} is a {type(X).__name__} of matrices: to cluster all their rows together, "
                f"pass concat({name}); to cluster each by itself, call kmeans_many"
            )
        return stack_vectors(X, name)
    if hasattr(X, "__dask_graph__") and not hasattr(X, "__array__"):  # with query planning
        X = X.compute()
    if hasattr(X, "detach"):  # a PyTorch tensor; NumPy has no bfloat16
        X = X.detach().float() if str(X.dtype).endswith("bfloat16") else X.detach()
    if hasattr(X, "filled") and np.ndim(X) in (1, 2) and np.ma.is_masked(X):
        row, column = divmod(int(np.ma.getmaskarray(X).argmax()), X.size // len(X))
        raise ValueError(
            f"{name} has a masked value at row {row}, column {column}: {missing_advice(name)}"
        )
    if hasattr(X, "__array__"):
        array = np.asarray(X)
    elif hasattr(X, "__dlpack__"):
        array = np.from_dlpack(X)
    else:
        array = np.asarray(X[0 : X.shape[0]] if is_sliceable(X) and X.shape else X)
    if not array.ndim and array.dtype.kind in "OSU":
        raise WrongTypeError(
            f"{name} must be an array, a table or a sparse matrix, but is a {type(X).__name__}"
        )
    return array
