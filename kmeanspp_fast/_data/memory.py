"""Rows in memory: all of X, or a selection of its rows."""

import contextlib
import copy
import math
import mmap
from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.data.nonzeros import Nonzeros
from .._kernels.data.rows import Rows
from .._kernels.data.sparse_rows import SparseRows, find_scales
from .._kernels.data.usable_rows import UsableRows
from .._kernels.search.nearest import Search
from .._util.types import Array, MatrixLike
from .input import as_matrix, gaps_as_nan
from .input.sparse import Csr, Matrix
from .input.tables import feature_names, is_lazy_table
from .input.values import BLOCK_VALUES, check_finite, raise_for_size
from .input.weights import as_weights, scale_weights
from .metrics import EUCLIDEAN, Metric
from .scaling import Scaling
from .source import NoUsableRowError, Source

# Sparse rows with this share of their values stored are filled in, a block at a time.
DENSE_SHARE = 0.125
# A thread's scratch holds about this many rows. All of it may take half the room, and this more.
SCRATCH_ROWS, SPARE_SCRATCH = 128, 16 << 20
SPARSITY_PROBES = 16  # rows read to tell whether X is mostly zeros; more are surer, but slower
MAPPED_BUDGET = 96 << 20  # stands in for X's size where X may be larger than memory


class Data(Source):
    """X, or some of its rows, with weights. The first pass checks the values: see `check`."""

    selection: Array | None = None
    scales: Array | None = None  # what gives each sparse row unit length
    is_all_usable = False  # whether the metric is known to have a use for every row
    is_filled_in = False  # whether sparse rows are read as dense ones, however few their values
    uncompacted: Data | None = None  # the same rows with their empty columns, if those are dropped
    cache: dict[str, Any] | None = None  # what lasts from pass to pass, where anything can
    unapplied: Array | None = None  # the `scaling`, for kernels, unless `matrix` has had it
    is_arranged = False  # whether the layout of the rows is settled
    was_dense = False  # whether X was given dense, though `matrix` is sparse
    given_bytes: int | None = None  # the size of X, if `matrix` is a copy in another layout
    first_row = 0  # its number in X, which differs from 0 in a chunk

    def __init__(
        self,
        X: MatrixLike,
        sample_weight: Any = None,
        name: str = "X",
        metric: Metric = EUCLIDEAN,
        like_sklearn: bool = False,
    ) -> None:
        if type(X) is not np.ndarray and is_lazy_table(X):
            X = X.compute()
        self.given = self.schema = X
        self.metric = metric
        X = gaps_as_nan(X) if metric.skips_gaps else X
        self.matrix, self.n, self.d, self.dtype = as_matrix(X, name, like_sklearn)
        if sample_weight is not None:
            self.weights, self.weight_unit = scale_weights(as_weights(sample_weight, self.n))

    @property
    def in_memory(self) -> Data:
        return self

    def use_threads(self, n_threads: int | None, n_centers: int) -> None:
        Source.use_threads(self, n_threads, n_centers)
        if self.metric.function:
            self.n_threads = 1
        if self.n_threads > 1 and not self.is_sparse:
            most = (self.memory_budget // 2 + SPARE_SCRATCH) // self.thread_bytes
            self.n_threads = max(1, min(self.n_threads, most))

    def standardise(self, means: Array, scales: Array) -> None:
        self.read_through(Scaling.of(means, scales, isinstance(self.matrix, Csr)))

    def read_through(self, scaling: Scaling) -> None:
        self.scaling, self.cache, matrix = scaling, None, self.matrix
        if not isinstance(matrix, Csr) or scaling.origins.any():
            if isinstance(matrix, Csr):  # a block of a larger source, which has chosen the origins
                self.matrix = (self.take(),)
            self.unapplied = np.array(scaling)
            return
        values = np.empty(len(matrix.values), self.dtype)
        with np.errstate(all="ignore"):
            for first in range(0, len(values), BLOCK_VALUES):
                span = slice(first, first + BLOCK_VALUES)
                columns: Array = matrix.columns[span]
                values[span] = matrix.values[span] * scaling.factors[columns]
        self.matrix = matrix._replace(values=values)

    @property
    def thread_bytes(self) -> int:
        """About the scratch memory that each thread needs for dense rows."""
        return SCRATCH_ROWS * self.d * self.dtype.itemsize

    def subset(self, indices: Array, weights: Array | None = None) -> Data:
        """Some rows, not copied, with their own weights or with those given."""
        part = self._select(indices)
        if weights is not None:
            part.weights, part.weight_unit = scale_weights(weights)
        elif self.weights is not None:
            part.weights, unit = scale_weights(self.weights[indices])
            part.weight_unit *= unit
        return part

    def _select(self, indices: Array) -> Data:
        part = copy.copy(self)
        part.n, part.cache, part.progress, part.is_kept = len(indices), None, None, None
        part.selection = indices if self.selection is None else self.selection[indices]
        return part

    def read_by(self, metric: Metric) -> Data:
        """The same rows, as they are stored, under another metric."""
        other = copy.copy(self)
        other.metric, other.cache = metric, None
        return other

    def find_usable(self) -> Array:
        """Whether each row has a value, where gaps are skipped, or else whether it is not zero."""
        if isinstance(self.matrix, Csr) and not self.metric.skips_gaps:
            scales = self._unit_scales(self.matrix)
            return np.asarray((scales if self.selection is None else scales[self.selection]) != 0)
        found, raw = np.empty(self.n, bool), self.read_by(EUCLIDEAN)
        raw.unapplied, raw.is_filled_in = None, True
        UsableRows(raw.rows(), found, self.n_numeric if self.metric.skips_gaps else -1)
        return found

    def without_unusable_rows(self) -> Data:
        part = self.usable_rows()
        if part is None or not (part.weights is None or part.weights.any()):
            raise NoUsableRowError(self.metric.name)
        if part is not self and part.weights is not None:
            part.weights, unit = scale_weights(part.weights)
            part.weight_unit *= unit
        return part

    def usable_rows(self) -> Data | None:
        """The rows that the metric can use, with their weights as they are, or else None."""
        if not self.metric.leaves_out_rows or self.is_all_usable:
            return self
        is_kept = self.find_usable()
        if is_kept.all():
            self.is_all_usable = True
            return self
        if not is_kept.any():
            return None
        part = self._select(np.flatnonzero(is_kept))
        part.is_all_usable, part.is_kept, part.cache = True, is_kept, self.cache
        part.weights = None if self.weights is None else self.weights[is_kept]
        return part

    @property
    def given_d(self) -> int:
        return (self.uncompacted or self).d

    @property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @property
    def is_sparse(self) -> bool:
        """Whether kernels see only the stored values."""
        matrix = self.matrix
        if not isinstance(matrix, Csr) or self.is_filled_in or self.metric.skips_gaps:
            return False
        return len(matrix.values) < DENSE_SHARE * (len(matrix.starts) - 1) * self.given_d

    @property
    def nbytes(self) -> int:
        """The size of X as stored."""
        return sum(part.nbytes for part in self.matrix if isinstance(part, np.ndarray))

    @property
    def is_mapped(self) -> bool:
        owner: Any = self.matrix[0]
        while isinstance(owner, np.ndarray):
            owner = owner.base
        return isinstance(owner, mmap.mmap)

    @property
    def memory_budget(self) -> int:
        """The memory that may be spent to save time."""
        if self.given_bytes is not None:
            return self.given_bytes - self.nbytes
        return min(self.nbytes, MAPPED_BUDGET) if self.is_mapped else self.nbytes

    @property
    def is_column_major(self) -> bool:
        """Whether most of a row's values lie in different cache lines."""
        assert not isinstance(self.matrix, Csr)
        runs = sum(part.shape[1] if abs(part.strides[1]) >= 32 else 1 for part in self.matrix)
        return bool(2 * runs > self.d)

    @property
    def is_narrow_view(self) -> bool:
        """Whether the rows are short slices of far longer ones, and so wasteful to read."""
        assert not isinstance(self.matrix, Csr)
        part, row_bytes = self.matrix[0], self.nbytes // len(self.matrix[0])
        return row_bytes <= 128 and abs(part.strides[0]) >= 4 * row_bytes

    def probe_nonzeros(self) -> float:
        """About how many of a row's values are not zero."""
        indices = np.arange(SPARSITY_PROBES) * self.n // SPARSITY_PROBES
        if not isinstance(self.matrix, Csr):
            return np.count_nonzero(self.take(indices)) / SPARSITY_PROBES
        rows = indices if self.selection is None else self.selection[indices]
        stored = self.matrix.take(rows).values
        return int(np.count_nonzero(stored)) / SPARSITY_PROBES

    def make_sparse(self, max_share: float) -> bool:
        """Read a sparse copy from now on, unless over this share of the values are not zero."""
        if (arrays := Nonzeros(self.rows(), max_share).as_csr()) is None:
            return False
        self.given_bytes, self.matrix, self.was_dense = self.nbytes, Csr(*arrays, self.d), True
        self.unapplied = None
        return True

    def make_row_major(self) -> None:
        """Read a row-major copy from now on."""
        assert not isinstance(self.matrix, Csr)
        copied = np.empty((len(self.matrix[0]), self.d), self.dtype)
        is_float64 = self.dtype.itemsize == 8
        reader = Rows(self.matrix, is_float64, None, None, self.n_threads, False, self.unapplied)
        reader.copy(np.arange(len(copied)), copied)
        self.given_bytes, self.matrix, self.unapplied = self.nbytes, (copied,), None

    def rows(self) -> Rows:
        """A new reader. The scratch memory of the kernels that use it is freed with it."""
        matrix, is_float64 = self.matrix, self.dtype.itemsize == 8
        if not isinstance(matrix, Csr):
            dense = Rows(
                matrix, is_float64, self.weights, self.selection, self.n_threads,
                self.metric.name == "cosine", self.unapplied,
            )  # fmt: skip
            dense.on_sphere = self.metric.normalize
            return dense
        rows = SparseRows(
            matrix.starts, matrix.columns, matrix.values, self.d, not self.is_sparse, is_float64,
            self.weights, self.selection, self.n_threads,
            self._unit_scales(matrix) if self.metric.normalize else None,
        )  # fmt: skip
        rows.given_d = self.given_d
        return rows

    def _unit_scales(self, matrix: Csr) -> Array:
        if self.scales is None:
            scales = np.empty(len(matrix.starts) - 1)
            find_scales(matrix.starts, matrix.values, self.dtype.itemsize == 8, scales)
            if not np.isfinite(scales).all():
                self._raise_for_values(None)
            self.scales = scales
        return self.scales

    def scan[Summary](
        self, task: Callable[..., Summary], merge: Callable[[Summary, Summary], Summary], *args: Any
    ) -> Summary:
        if self.cache is None:
            self.cache = {}
        return task(self, *args)

    def per_row(
        self, task: Callable[..., tuple[Array, ...]], blanks: tuple[Array, ...], *args: Any
    ) -> tuple[Any, ...]:
        if not self.metric.leaves_out_rows:
            return task(self, *args)
        if self.metric.normalize and not self.is_sparse:  # rows of zeros are too rare to look for
            with contextlib.suppress(NoUsableRowError):
                return task(self, *args)
        if (part := self.usable_rows()) is None:
            return tuple(blank.repeat(self.n, axis=0) for blank in blanks)
        outputs = task(part, *args)
        return outputs if part is self else tuple(map(part.spread, outputs, blanks, strict=True))

    def forget(self) -> None:
        self.cache = None

    def present_rows(self) -> Array:
        """The indices of the rows with positive weight."""
        return np.arange(self.n) if self.weights is None else np.flatnonzero(self.weights)

    def weights_of(self, indices: Array) -> Array:
        return np.ones(len(indices)) if self.weights is None else self.weights[indices]

    def take(self, indices: Array | None = None) -> Array:
        """Some rows or all, dense and in the centres' dtype."""
        chosen = np.arange(self.n) if indices is None else np.ascontiguousarray(indices, np.intp)
        out = np.empty((len(chosen), self.d), self.dtype)
        self.rows().copy(chosen, out)
        return out

    def as_floats(self) -> MatrixLike:
        """The rows for other code to read: a float array, or a CSR matrix."""
        matrix = self.matrix
        if self.was_dense or self.unapplied is not None:
            return self.take()
        if isinstance(matrix, Csr):
            from scipy import sparse

            # A caller who passed one of SciPy's older matrix classes expects that kind back.
            is_matrix = sparse.issparse(self.given) and not isinstance(self.given, sparse.sparray)
            container = sparse.csr_matrix if is_matrix else sparse.csr_array
            shape = len(matrix.starts) - 1, self.d
            X = container((matrix.values, matrix.columns, matrix.starts), shape, self.dtype, True)
            return X if self.selection is None else X[self.selection]
        if len(matrix) > 1 or matrix[0].dtype != self.dtype or self.selection is not None:
            return self.take()
        view = matrix[0].view()
        view.flags.writeable = False
        return view

    def check(self, search: Search, total: float = 0.0, centers: Array | None = None) -> None:
        """Raise if a pass has met a value that is not finite, or has summed to one.

        `centers` are those that came from the user, and so may be to blame.
        """
        if search.finite and math.isfinite(total):
            return
        if error := getattr(search, "error", None):  # from the user's own metric
            raise error
        if self.metric.normalize and not (self.is_all_usable or self.find_usable().all()):
            raise NoUsableRowError(self.metric.name)
        if self.uncompacted:  # whose columns have the user's numbers
            self.uncompacted._raise_for_values(None)
        self._raise_for_values(centers)

    def _raise_for_values(self, centers: Array | None) -> None:
        names = None if self.metric.coding else feature_names(self.given)
        suspects: dict[str, Matrix] = {"X": self.matrix}
        check_finite(self.matrix, "X", names, self.first_row, self.metric.skips_gaps)
        if centers is not None:
            suspects["centers"] = (centers,)
            check_finite((centers,), "centers", names)
        if self.scaling and centers is not None:
            raise ValueError(
                f"X has a value too far from the fitted data to be scaled in {self.dtype}: clip it"
            )
        raise_for_size(suspects, names, self.first_row)


def rows_like(source: Source, rows: Array, weights: Array | None = None) -> Data:
    """Rows that came out of a source, as data with its metric and threads."""
    data = Data(rows, weights, metric=source.metric)
    data.n_threads = source.n_threads
    return data
