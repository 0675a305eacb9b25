"""One call's checked input, and the kernels that suit it."""

import math
from typing import Any

import numpy as np

from ._input import CENTER_DTYPES, FLOAT64, as_matrix, as_weights, raise_for_values
from ._kernels.assign import TileSearch, can_tile
from ._kernels.direct import DirectSearch
from ._kernels.nearest import Search
from ._kernels.rows import Rows
from ._threads import thread_count
from ._types import Array, MatrixLike

# With fewer rows, packing the centres for tiles takes longer than comparing with each.
LEAST_TILED_ROWS = 4


class Data:
    """X and its weights. Values are checked by the first pass over them: see `check`."""

    __slots__ = ("d", "dtype", "matrix", "n", "n_threads", "weight_unit", "weights")

    def __init__(self, X: MatrixLike, sample_weight: Any = None) -> None:
        self.matrix = matrix = as_matrix(X)
        self.n, self.d = matrix.shape
        self.dtype = CENTER_DTYPES[matrix.dtype]
        self.n_threads = 1
        self.weights: Array | None = None
        self.weight_unit = 1.0
        if sample_weight is not None:
            self.weights = as_weights(sample_weight, self.n)
            exponent = math.frexp(self.weights.max())[1] - 1
            if abs(exponent) > 64:  # keeps weight x distance from overflow and underflow
                self.weights = np.ldexp(self.weights, -exponent)
                self.weight_unit = math.ldexp(1, exponent)

    def use_threads(self, n_threads: int | None, n_centers: int) -> None:
        self.n_threads = thread_count(n_threads, self.n * self.d * n_centers)

    def rows(self) -> Rows:
        """A new reader. The scratch memory of kernels that use it is freed with it."""
        return Rows(self.matrix, self.dtype is FLOAT64, self.weights, self.n_threads)

    def search(self, centers: Array) -> Search:
        rows = self.rows()
        import os
        if os.environ.get('DIRECT'): return DirectSearch(rows, centers)
        if self.n >= LEAST_TILED_ROWS and can_tile(rows):
            return TileSearch(rows, centers)
        return DirectSearch(rows, centers)

    def present_rows(self) -> Array:
        """The indices of the rows with positive weight."""
        return np.arange(self.n) if self.weights is None else np.flatnonzero(self.weights)

    def take(self, indices: Array) -> Array:
        """Some rows, dense and in the centres' dtype."""
        return np.ascontiguousarray(self.matrix[indices], self.dtype)

    def check(self, search: Search, total: float = 0.0) -> None:
        """Raise if a pass has met a value that is not finite, or has summed to one."""
        if not (search.finite and math.isfinite(total)):
            raise_for_values(self.matrix)
