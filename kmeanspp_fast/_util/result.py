"""Where a run of steps ends, and what a fit may warn of."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .types import Array


@dataclass(frozen=True, eq=False)
class Solution:
    """The fields mean what they do in a `Clustering`."""

    centers: Array
    labels: Array
    inertia: float
    sizes: Array
    n_iter: int
    converged: bool


def computed(labels: Any) -> Array:
    """Labels in memory. Dask's arrays do not convert by themselves when query planning is on."""
    return np.asarray(labels.compute() if hasattr(labels, "compute") else labels)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class FewDistinctRowsWarning(UserWarning):
    """X has fewer distinct rows with positive weight than there are clusters."""


class RangeEdgeWarning(UserWarning):
    """The k that was chosen is at the edge of those allowed, so a better one may lie beyond."""
