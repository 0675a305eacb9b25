"""MacQueen (1967), *Some methods for classification and analysis of multivariate observations*."""

import numpy as np

from .._data.source import Source
from .._ops.distinct import first_distinct
from .._util.types import Array


def first(source: Source, k: int, seed: int) -> Array:
    """The first k distinct rows with weight."""
    return np.resize(first_distinct(source, k), (k, source.d))
