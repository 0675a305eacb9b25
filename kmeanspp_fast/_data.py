"""One call's checked input, and the kernels that suit it."""

import copy
import math
from typing import Any

import numpy as np

from ._input import Matrix, as_matrix
from ._input.dense import FLOAT32, FLOAT64
from ._input.sparse import Csr
from ._input.tables import column_names
from ._input.values import as_weights, check_finite, raise_for_size
from ._kernels.assign import MOST_TILED_COLUMNS, TileSearch
from ._kernels.direct import DirectSearch
from ._kernels.distinct import TopRows
from ._kernels.nearest import Search
from ._kernels.rows import Rows
from ._kernels.sparse_rows import SparseRows
from ._kernels.sparse_search import SparseSearch
from ._threads import thread_count
from ._types import Array, MatrixLike

# With fewer rows, getting the centres ready takes longer than comparing with each.
LEAST_FILTERED_ROWS = 6
# Plain differences beat tiles where transposing a row outweighs its products with the centres.
MOST_DIRECT_CENTERS = 16
DIRECT_COLUMNS_PER_CENTER = 32
# Sparse rows with this share of their values stored are filled in, a block at a time.
DENSE_SHARE = 0.125
LEAST_WEIGHT = 1e-280
TINY_VALUE = np.float64(1e-140)  # larger values that differ at all have a distance above zero
# A thread's scratch holds about this many rows. All of it may take half X's size, and this more.
SCRATCH_ROWS, SPARE_SCRATCH = 128, 16 << 20


class Data:
    """X, or some of its rows, with weights. The first pass checks the values: see `check`."""

    selection: Array | None = None
    weights: Array | None = None  # None when they are all equal
    weight_unit = 1.0  # what a weight of 1 stands for
    n_threads = 1

    def __init__(self, X: MatrixLike, sample_weight: Any = None, name: str = "X") -> None:
        self.source = X
        self.matrix, self.n, self.d, self.dtype = as_matrix(X, name)
        if sample_weight is not None:
            self._set_weights(as_weights(sample_weight, self.n))

    def _set_weights(self, weights: Array) -> None:
        heaviest = float(weights.max())
        lightest = float(weights[weights > 0].min())
        exponent = math.frexp(heaviest)[1] - 1
        if weights.min() == heaviest:
            self.weights, self.weight_unit = None, self.weight_unit * heaviest
        elif abs(exponent) > 64 or lightest < LEAST_WEIGHT:
            # Scaling keeps weight x distance from overflow and underflow.
            exponent = max(exponent - 128 * (lightest < heaviest * LEAST_WEIGHT), -1022)
            scaled = np.maximum(np.ldexp(weights, -exponent), LEAST_WEIGHT)
            self.weights = scaled * (weights > 0)
            self.weight_unit *= math.ldexp(1, exponent)
        else:
            self.weights = weights

    def use_threads(self, n_threads: int | None, n_centers: int) -> None:
        self.n_threads = thread_count(n_threads, self.n * self.d * n_centers)
        if self.n_threads > 1 and not self.is_sparse:
            room = (self.nbytes // 2 + SPARE_SCRATCH) // (
                SCRATCH_ROWS * self.d * self.dtype.itemsize
            )
            self.n_threads = max(1, min(self.n_threads, room))

    def subset(self, indices: Array, weights: Array | None = None) -> "Data":
        """Some rows, not copied, with their own weights or with those given."""
        part = copy.copy(self)
        part.n = len(indices)
        part.selection = indices if self.selection is None else self.selection[indices]
        if weights is not None:
            part.weight_unit = 1.0
            part._set_weights(weights)
        elif self.weights is not None:
            part._set_weights(self.weights[indices])
        return part

    @property
    def is_sparse(self) -> bool:
        """Whether kernels see only the stored values."""
        matrix = self.matrix
        return isinstance(matrix, Csr) and (
            len(matrix.values) < DENSE_SHARE * (len(matrix.starts) - 1) * self.d
        )

    @property
    def nbytes(self) -> int:
        """The size of X as stored."""
        return sum(part.nbytes for part in self.matrix if isinstance(part, np.ndarray))

    def rows(self) -> Rows:
        """A new reader. The scratch memory of the kernels that use it is freed with it."""
        matrix, wide = self.matrix, self.dtype is FLOAT64
        if isinstance(matrix, Csr):
            return SparseRows(
                matrix.starts, matrix.columns, matrix.values,
                self.d, not self.is_sparse, wide, self.weights, self.selection, self.n_threads,
            )  # fmt: skip
        return Rows(matrix, wide, self.weights, self.selection, self.n_threads)

    def search(self, centers: Array) -> Search:
        """The quickest way to find the nearest of these centres, which it reads in place."""
        rows, k = self.rows(), len(centers)
        if self.is_sparse:
            return SparseSearch(rows, centers)
        if self.n < LEAST_FILTERED_ROWS:
            return Search(rows, centers)
        if self.d > MOST_TILED_COLUMNS or (
            k <= MOST_DIRECT_CENTERS and self.d >= DIRECT_COLUMNS_PER_CENTER * max(k, 4)
        ):
            return DirectSearch(rows, centers)
        return TileSearch(rows, centers)

    def present_rows(self) -> Array:
        """The indices of the rows with positive weight."""
        return np.arange(self.n) if self.weights is None else np.flatnonzero(self.weights)

    def take(self, indices: Array) -> Array:
        """Some rows, dense and in the centres' dtype."""
        out = np.empty((len(indices), self.d), self.dtype)
        self.rows().copy(np.ascontiguousarray(indices, np.intp), out)
        return out

    def adopt_centers(self, centers: MatrixLike) -> Array:
        """Centres that kernels can read. Rows are read as float64 if the centres need it."""
        if not (
            type(centers) is np.ndarray
            and centers.dtype is self.dtype
            and centers.ndim == 2
            and centers.size
            and centers.flags.c_contiguous
            and centers.flags.aligned
        ):
            given = Data(centers, name="centers")
            centers = given.take(np.arange(given.n))
            if self.dtype is FLOAT32 and given.dtype is FLOAT64:
                with np.errstate(all="ignore"):
                    if (centers.astype(FLOAT32) != centers).any():
                        self.dtype = FLOAT64
            centers = centers.astype(self.dtype, copy=False)
        if centers.shape[1] != self.d:
            raise ValueError(f"X has {self.d} columns, but the centers have {centers.shape[1]}")
        return centers  # type: ignore[no-any-return]

    def check(self, search: Search, total: float = 0.0, centers: Array | None = None) -> None:
        """Raise if a pass has met a value that is not finite, or has summed to one.

        `centers` are those that came from the user, and so may be to blame.
        """
        if search.finite and math.isfinite(total):
            return
        names = column_names(self.source)
        suspects: dict[str, Matrix] = {"X": self.matrix}
        if centers is not None:
            suspects["centers"] = (centers,)
        for name, matrix in suspects.items():
            check_finite(matrix, name, names)
        raise_for_size(suspects, names)

    def count_distinct(self, limit: int) -> int:
        """The number of distinct rows with weight, or `limit` if there are more."""
        ranks = np.ones(self.n) if self.weights is None else np.sign(self.weights)
        return len(TopRows(self.rows(), ranks, limit).found())

    def check_underflow(self, centers: Array, n_found: int, k: int) -> None:
        """Raise if rows seem fewer than k only because their distances round to zero."""
        if n_found < k and np.abs(centers).max() < TINY_VALUE and self.count_distinct(k) > n_found:
            raise ValueError(
                "squared distances underflow float64: the rows of X differ by less than 1e-162; "
                "scale the data up"
            )
