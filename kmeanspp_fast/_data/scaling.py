"""Standardising the columns as the rows are read."""

from typing import NamedTuple

import numpy as np

from .._util.types import Array

# Distances do not depend on the origin, so a column is centred only where that saves digits: when
# its mean is this many deviations from zero. Other columns keep their zeros, as sparse ones must.
MIN_CENTRED_MEAN = 8


class Scaling(NamedTuple):
    """A value is read as (value - origin) * factor, computed in float64."""

    origins: Array
    factors: Array

    @classmethod
    def of(cls, means: Array, scales: Array, is_sparse: bool) -> Scaling:
        is_centred = (np.abs(means) / MIN_CENTRED_MEAN > scales) & (not is_sparse)
        return cls(np.where(is_centred, means, 0.0), 1 / scales)

    def apply(self, rows: Array) -> Array:
        with np.errstate(all="ignore"):  # a later check names any value that is not finite
            return np.asarray((rows - self.origins) * self.factors, rows.dtype)

    def undo(self, rows: Array) -> Array:
        largest = np.finfo(rows.dtype).max  # which rounding may carry a mean just past
        return np.asarray((rows / self.factors + self.origins).clip(-largest, largest), rows.dtype)
