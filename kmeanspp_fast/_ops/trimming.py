"""Leaving out the rows that lie farthest from their centres."""

import numpy as np

from .._util.types import Array

# These keep rounding from deciding how many rows go, or from losing the last one that stays.
SHARE_ROUNDING, DISTANCE_ROUNDING = 1 + 1e-12, 1 + 1e-12


def cutoff_for(distances: Array, weights: Array | None, share: float) -> float:
    """The least distance beyond which lies at most this share of the weight."""
    if weights is None:
        place = max(len(distances) - 1 - int(share * len(distances) * SHARE_ROUNDING), 0)
        return float(np.partition(distances, place)[place]) * DISTANCE_ROUNDING
    order = distances.argsort()[::-1]
    beyond = weights[order].cumsum()
    allowed = min(share * beyond[-1] * SHARE_ROUNDING, np.nextafter(beyond[-1], 0))
    return float(distances[order[beyond.searchsorted(allowed, "right")]]) * DISTANCE_ROUNDING
