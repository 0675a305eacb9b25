"""Leaving out the rows that lie farthest from their centres."""

import numpy as np

from .._data.memory import Data
from .._util.types import Array

# These keep rounding from deciding how many rows go, or from losing the last one that stays.
SHARE_ROUNDING, DISTANCE_ROUNDING = 1 + 1e-12, 1 + 1e-12


def weight_to_trim(data: Data, share: float) -> float:
    return share * data.total_weight * SHARE_ROUNDING


def cutoff_for(distances: Array, weights: Array | None, allowed: float) -> float:
    """The least distance beyond which lies at most the `allowed` weight, and not all of it."""
    if weights is None:
        place = max(len(distances) - 1 - max(int(allowed), 0), 0)
        return float(np.partition(distances, place)[place]) * DISTANCE_ROUNDING
    order = distances.argsort()[::-1]
    beyond = weights[order].cumsum()
    place = beyond.searchsorted(min(max(allowed, 0), np.nextafter(beyond[-1], -1)), "right")
    return float(distances[order[place]]) * DISTANCE_ROUNDING
