"""What a fit returns, and what it may warn of."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .pickling import PickledByPublicName
from .types import Array


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(PickledByPublicName):
    """The result of `kmeans`.

    Attributes
    ----------
    centers : ndarray of shape (n_clusters, n_columns)
        float32 for float32, 16-bit floats, 8-bit and bool input, and float64 otherwise.
    labels : ndarray of shape (n_rows,), int32
        Each row's nearest centre, the lowest index on a tie; -1 for a row of zeros under the
        cosine metric. Lazy, for a Dask array.
    inertia : float
        The weighted sum of squared distances from the rows to those centres.
    sizes : ndarray of shape (n_clusters,)
        The number of rows with each label.
    n_iter : int
        The number of iterations, counted as scikit-learn counts them.
    converged : bool
        False if `max_iter`, ``effort="fast"`` or a `progress` function ended the run first.
    """

    centers: Array
    labels: Array
    inertia: float
    sizes: Array
    n_iter: int
    converged: bool

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels are computed, so that a pickle holds neither X nor this package's tasks."""
        return vars(self) | {"labels": computed(self.labels)}

    def __repr__(self) -> str:
        n_clusters, n_columns = self.centers.shape
        ending = "converged in" if self.converged else "stopped after"
        return (
            f"<Clustering of {self.labels.shape[0]:,} x {n_columns:,} into "
            f"{counted(n_clusters, 'cluster')} of {self.sizes.min():,} to {self.sizes.max():,} "
            f"rows: inertia {self.inertia:.6g}, {ending} {counted(self.n_iter, 'step')}>"
        )


def computed(labels: Any) -> Array:
    """Labels in memory. Dask's arrays do not convert by themselves when query planning is on."""
    return np.asarray(labels.compute() if hasattr(labels, "compute") else labels)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class FewDistinctRowsWarning(UserWarning):
    """X has fewer distinct rows with positive weight than there are clusters."""


class RangeEdgeWarning(UserWarning):
    """The k that was chosen is at the edge of those allowed, so a better one may lie beyond."""
