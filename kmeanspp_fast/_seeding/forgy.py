"""Forgy (1965), *Cluster analysis of multivariate data*: k rows at random."""

import numpy as np

from .._data import Data
from .._types import Array


def forgy(data: Data, k: int, seed: int) -> Array:
    """Rows drawn without replacement, in proportion to weight."""
    rng = np.random.default_rng(seed)
    if data.weights is None:
        return data.take(rng.choice(data.n, k, replace=False))
    # The first k to finish a race of exponential clocks (Efraimidis and Spirakis 2006).
    present = data.present_rows()
    times = np.log(rng.standard_exponential(len(present))) - np.log(data.weights[present])
    first = np.argpartition(times, min(k, len(present)) - 1)[:k]
    return data.take(np.resize(present[first[np.argsort(times[first])]], k))
