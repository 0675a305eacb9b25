"""What algorithms ask of their input, whether it is in memory or is read a chunk at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._progress import Progress
from ._threads import thread_count
from ._types import Array, MatrixLike


class Source:
    """n rows of d columns, with weights. `Data` is the one chunk that is in memory."""

    source: MatrixLike  # as the user gave it
    schema: MatrixLike  # the same; for a lazy table, its first row in memory
    n: int
    d: int
    dtype: np.dtype[Any]  # of the centres, which rows are read as
    unit = False  # whether rows are read scaled to length 1, for the cosine metric
    weights: Array | None = None  # None when they are all equal, or remote
    weight_unit = 1.0  # what a weight of 1 stands for
    n_threads = 1
    progress: Progress | None = None  # for seeding to count on
    is_remote = False  # whether rows and weights can be reached only by a pass

    def use_threads(self, n_threads: int | None, n_centers: int) -> None:
        self.n_threads = thread_count(n_threads, self.n * self.d * n_centers)

    def scan[Summary](
        self, task: Callable[..., Summary], merge: Callable[[Summary, Summary], Summary], *args: Any
    ) -> Summary:
        """One pass: task(chunk, *args) for each chunk, merged in the order of the rows.

        Tasks may run anywhere and more than once, so both functions leave their arguments alone.
        """
        raise NotImplementedError

    def per_row(
        self, task: Callable[..., tuple[Array, ...]], samples: tuple[Array, ...], *args: Any
    ) -> tuple[Any, ...]:
        """The arrays that task(chunk, *args) returns, joined. `samples` are such, with no rows."""
        raise NotImplementedError

    def take(self, indices: Array) -> Array:
        """Some rows, dense and in the centres' dtype. Not for remote sources."""
        raise NotImplementedError

    def recall(self, name: str) -> Array | None:
        """An array that every chunk has in its memo, joined; None if memos do not last."""
        return None

    def forget(self) -> None:
        """Empty the chunks' memos."""
