"""What sources that come in chunks share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._util.types import Array, MatrixLike
from .input import as_matrix
from .input.dense import check_shape
from .memory import Data
from .metrics import Metric
from .scaling import Scaling
from .source import Source


class Chunk(Data):
    """Some consecutive rows of a larger source, which are in memory for one task of one pass."""

    earlier: Any = None  # the pass's summary so far, where the chunks take turns


class Reading(NamedTuple):
    """How each chunk is to be read."""

    dtype: np.dtype[Any]
    metric: Metric
    n_threads: int | None
    n_centers: int
    scaling: Scaling | None

    def chunk(self, rows: MatrixLike, weights: Array | None, first_row: int) -> Chunk:
        """The weights are in the source's unit, and may all be zero."""
        data = Chunk(rows, metric=self.metric)
        data.dtype, data.weights, data.first_row = self.dtype, weights, first_row
        data.use_threads(self.n_threads, self.n_centers)
        if self.scaling:
            data.read_through(self.scaling)
        return data


class Chunked(Source):
    chunk_threads: int | None = None
    n_centers = 1

    def __init__(
        self, X: MatrixLike, shape: tuple[int, ...], metric: Metric, first_row: MatrixLike = None
    ) -> None:
        """A table gives its `first_row`, from which its dtype and its width are read."""
        check_shape(shape, "X", X)
        self.given, self.metric = X, metric
        self.schema = X if first_row is None else first_row
        self.n, self.d = map(int, shape)
        if first_row is None:
            self.dtype = Data(np.zeros((1, 1), X.dtype)).dtype
        else:  # a column may hold vectors
            _, _, self.d, self.dtype = as_matrix(first_row)

    def use_threads(self, n_threads: int | None, n_centers: int) -> None:
        super().use_threads(n_threads, n_centers)
        self.chunk_threads, self.n_centers = n_threads, n_centers

    @property
    def reading(self) -> Reading:
        return Reading(self.dtype, self.metric, self.chunk_threads, self.n_centers, self.scaling)


def merge_present[Summary](
    merge: Callable[[Summary, Summary], Summary], left: Summary | None, right: Summary | None
) -> Summary | None:
    """None stands for a chunk in which the metric can use no row."""
    return right if left is None else left if right is None else merge(left, right)
