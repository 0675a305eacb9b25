"""Many matrices with the same columns, each of which is clustered by itself."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._util.options import WrongTypeError
from .._util.pool import map_on_threads
from .._util.threads import thread_count
from .._util.types import Array, MatrixLike
from .input.columns import column_values
from .input.dense import unwrap
from .input.dtypes import (
    CENTER_DTYPES,
    FLOAT32,
    FLOAT64,
    as_numbers,
    center_dtype,
    is_read_in_place,
)
from .input.sparse import Csr
from .input.tables import check_weights_index, column_names, feature_names, select_columns
from .input.weights import as_weights
from .memory import Data
from .metrics import Metric

# Rows x columns x centres. A larger problem gets all the threads, so that Ctrl-C is not held up.
MAX_POOLED_WORK = 2e9


def are_stacked(centers: Any) -> bool:
    """Whether these are the centres of many problems."""
    if isinstance(centers, list | tuple):
        return bool(centers) and np.ndim(centers[0]) == 2
    return len(getattr(centers, "shape", ())) == 3


@contextmanager
def naming(number: int) -> Iterator[None]:
    """Say in any complaint about the input which problem it is about."""
    try:
        yield
    except ValueError as error:
        kind = WrongTypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in problem {number}: {error}") from None


def _is_readable(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype in CENTER_DTYPES and X.size > 0 and X.flags.aligned


class Problems:
    """The values for all their rows are kept end to end, in one array."""

    matrices: Array | list[MatrixLike]  # a list holds arrays, or else sparse matrices
    features: list[Any] | None = None  # a name for each column of the matrices
    is_dense: Array | bool = True

    def __init__(self, given: Any, name: str, columns: list[Any] | None = None) -> None:
        self.given, self.columns = given, columns
        if isinstance(given, Iterator):
            self.given = given = list(given)
        if isinstance(given, list | tuple):
            self._read_list(given, name)
        else:
            self._read_array(given, name)
        self.starts = np.concatenate([[0], self.lengths.cumsum()], dtype=np.intp)

    def _read_array(self, given: Any, name: str) -> None:
        if hasattr(type(given), "agg") and not hasattr(type(given), "shape"):
            raise WrongTypeError(
                f"{name} is a {type(given).__name__}: pass [table for _, table in {name}]"
            )
        is_array = not (isinstance(given, Mapping) or hasattr(given, "nnz"))
        array = unwrap(given, name) if is_array else np.empty(())
        if array.ndim != 3 or not array.size:
            advice = f"; if each row is one column's values, pass {name}[..., None]"
            raise ValueError(
                f"{name} must be a list of matrices, or have the shape (problems, rows, columns) "
                f"with none of those 0, but has shape {array.shape}{advice * (array.ndim == 2)}"
            )
        if np.ma.is_masked(given) or not (is_read_in_place(array.dtype) and array.flags.aligned):
            self._read_list(list(given if np.ma.is_masked(given) else array), name)
            array = np.array(self.matrices)
        self.matrices = as_numbers(array, name)
        self.lengths, self.d = np.full(len(array), array.shape[1]), array.shape[2]
        self.dtype = center_dtype(self.matrices.dtype)

    def _read_list(self, given: Any, name: str) -> None:
        if not given:
            raise ValueError(f"{name} is empty")
        self.columns = self.columns or column_names(given[0])
        self.matrices = [self._matrix(problem, number) for number, problem in enumerate(given)]
        self.features = feature_names(select_columns(given[0], self.columns))
        self.is_dense = np.array([type(matrix) is np.ndarray for matrix in self.matrices])
        self.lengths, widths = np.array([matrix.shape for matrix in self.matrices]).T
        self.d = int(widths[0])
        if (is_other := widths != self.d).any():
            number = is_other.argmax()
            raise ValueError(
                f"problem {number} has {widths[number]} columns, but problem 0 has {self.d}"
            )
        dtypes = {center_dtype(dtype) for dtype in {matrix.dtype for matrix in self.matrices}}
        self.dtype = FLOAT64 if FLOAT64 in dtypes else FLOAT32

    def _matrix(self, X: MatrixLike, number: int) -> MatrixLike:
        if _is_readable(X) and X.ndim in (1, 2):
            return X if X.ndim == 2 else X[:, None]
        with naming(number):
            data = Data(select_columns(X, self.columns))
        if isinstance(data.matrix, Csr):
            return data.as_floats()
        return data.matrix[0] if len(data.matrix) == 1 else data.take()

    def __len__(self) -> int:
        return len(self.lengths)

    def rows_of(self, number: int) -> slice:
        return slice(self.starts[number], self.starts[number + 1])

    def data(self, number: int, weights: Array | None, metric: Metric) -> Data:
        own = None if weights is None else weights[self.rows_of(number)]
        data = Data(self.matrices[number], own, metric=metric)
        data.dtype = self.dtype
        return data

    def split(self, values: Array) -> Array | list[Array]:
        """From the values for all rows, those of each problem."""
        if isinstance(self.matrices, list):
            return np.split(values, self.starts[1:-1])
        return values.reshape(len(self), -1, *values.shape[1:])

    def read_weights(self, given: Any) -> Array | None:
        """A weight for each row of each problem. Their values are checked as they are used."""
        if given is None:
            return None
        is_listed = isinstance(given, list | tuple) and len(given) and np.ndim(given[0])
        if not is_listed and not np.ma.is_masked(given):
            for number, problem in enumerate(self.given if isinstance(self.given, list) else ()):
                if hasattr(type(problem), "iloc"):
                    with naming(number):
                        check_weights_index(problem, given)
            values, length = column_values(given, "sample_weight"), int(self.lengths[0])
            shapes = ((), (length,), (len(self), length))
            if values.shape not in shapes or (values.ndim and (self.lengths != length).any()):
                raise ValueError(
                    f"sample_weight has shape {values.shape}, but must have a value for each row "
                    "of each problem"
                )
            values = as_numbers(np.atleast_2d(values), "sample_weight").astype(FLOAT64)
            return np.resize(values, self.starts[-1]) if len(values) == 1 else values.ravel()
        if len(given) != len(self):
            raise ValueError(f"sample_weight has {len(given)} entries, for {len(self)} problems")
        weights = np.empty(self.starts[-1])
        for number, (own, length) in enumerate(zip(given, self.lengths.tolist(), strict=True)):
            if not (_is_readable(own) and own.shape == (length,)):
                with naming(number):
                    check_weights_index(self.given[number], own)
                    own = as_weights(own, length)
            weights[self.rows_of(number)] = own
        return weights

    def one_by_one(
        self, task: Callable[[int, int | None], None], numbers: Array, k: int, n_threads: int | None
    ) -> None:
        """Call task(number, n_threads) for these problems, side by side where that pays."""
        if not len(numbers):
            return
        work = self.lengths[numbers] * float(self.d * k)
        width = thread_count(n_threads, work.sum())
        is_pooled = work.max() <= min(MAX_POOLED_WORK, work.sum() / width)

        def run(number: int) -> None:
            with naming(number):
                task(number, 1 if is_pooled else n_threads)

        map_on_threads(run, numbers.tolist(), width if is_pooled else 1)


def stacked_centers(given: Any, problems: Problems, name: str) -> Array:
    """One array of each problem's centres. The columns of tables are matched by name."""
    read = Problems(given, name, problems.columns)
    if np.ptp(read.lengths):
        raise ValueError(f"{name} must have the same number of rows for each problem")
    return np.asarray(read.matrices)
