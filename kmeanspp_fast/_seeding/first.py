"""MacQueen (1967), *Some methods for classification and analysis of multivariate observations*."""

import numpy as np

from .._distinct import first_distinct
from .._source import Source
from .._types import Array


def first(source: Source, k: int, seed: int) -> Array:
    """The first k distinct rows with weight."""
    return np.resize(first_distinct(source, k), (k, source.d))
