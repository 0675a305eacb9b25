"""What algorithms ask of their input, whether it is in memory or is read a chunk at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._util.progress import Progress
from .._util.threads import thread_count
from .._util.types import Array, MatrixLike
from .metrics import Metric
from .scaling import Scaling

if TYPE_CHECKING:
    from .memory import Data

NO_CLUSTER = np.array([-1], np.int32)  # the label of a row that the metric cannot use


class NoUsableRowError(ValueError):
    """Takes the metric's name. It reaches the user only when no other row is left."""

    def __str__(self) -> str:
        if self.args[0] != "cosine":
            return "every row of X with weight has all its values missing"
        return "every row of X with weight is zero, and so has no direction for metric='cosine'"


class Source:
    """n rows of d columns, with weights. Algorithms pass over them by `scan` and `per_row`."""

    given: MatrixLike  # X as the user gave it
    schema: MatrixLike  # the same; for a lazy table, its first row in memory
    n: int
    d: int
    dtype: np.dtype[Any]  # of the centres, which rows are read as
    metric: Metric
    weights: Array | None = None  # None when they are all equal, or remote
    weight_unit = 1.0  # the user's weight that a weight of 1 here stands for
    scaling: Scaling | None = None  # through which the rows are read
    n_threads = 1
    progress: Progress | None = None  # for seeding to count on
    n_remote_blocks = 0  # which can be reached only by a pass, and are read side by side
    is_kept: Array | None = None  # which of X's rows these are, if unusable ones are left out

    @property
    def in_memory(self) -> Data | None:
        """This source, if any of its rows can be read at any time; None if it takes a pass."""
        return None

    @property
    def given_d(self) -> int:
        """The columns of X, before any empty ones were dropped."""
        return self.d

    @property
    def n_numeric(self) -> int:
        """The columns before any that hold the codes of categories."""
        return self.d - len(self.metric.n_levels)

    def as_floats(self) -> MatrixLike:
        """The rows for the user's own code to read."""
        return self.given

    @property
    def is_remote(self) -> bool:
        return self.n_remote_blocks > 0

    def use_threads(self, n_threads: int | None, n_centers: int) -> None:
        self.n_threads = thread_count(n_threads, self.n * self.d * n_centers)

    def standardise(self, means: Array, scales: Array) -> None:
        """Read each column divided by its scale, from now on. The dtype must be settled."""
        self.scaling = Scaling.of(means, scales, is_sparse=False)

    def without_unusable_rows(self) -> Self:
        """What a fit works on. A source in chunks leaves them out of each pass instead."""
        return self

    def spread(self, values: Array, blank: Array = NO_CLUSTER) -> Array:
        """From a value for each of these rows to one for each row of X."""
        if self.is_kept is None:
            return values
        spread = blank.repeat(len(self.is_kept), axis=0)
        spread[self.is_kept] = values
        return spread

    def places_in_x(self, indices: Array) -> Array:
        return indices if self.is_kept is None else np.flatnonzero(self.is_kept)[indices]

    def scan[Summary](
        self, task: Callable[..., Summary], merge: Callable[[Summary, Summary], Summary], *args: Any
    ) -> Summary:
        """One pass: task(chunk, *args) for each chunk, merged in the order of the rows.

        A chunk comes without the rows that the metric cannot use.
        Tasks may run anywhere and more than once, so both functions leave their arguments alone.
        A summary is never None.
        """
        raise NotImplementedError

    def per_row(
        self, task: Callable[..., tuple[Array, ...]], blanks: tuple[Array, ...], *args: Any
    ) -> tuple[Any, ...]:
        """The arrays that task(chunk, *args) returns, joined.

        `blanks` are such arrays of one row, with what a row gets if the metric cannot use it.
        """
        raise NotImplementedError

    def take(self, indices: Array) -> Array:
        """Some rows, dense and in the centres' dtype. Not for remote sources."""
        raise NotImplementedError

    def recall(self, name: str) -> Array | None:
        """An array that every chunk has in its cache, joined; None if caches do not last."""
        return None

    def forget(self) -> None:
        """Empty the chunks' caches."""
