"""Forgy (1965), *Cluster analysis of multivariate data*: k rows at random."""

import numpy as np

from .._data import Data
from .._types import Array

BLOCK_ROWS = 1 << 20  # bounds memory, and Ctrl-C's delay


def forgy(data: Data, k: int, seed: int) -> Array:
    """Rows drawn without replacement, in proportion to weight."""
    rng = np.random.default_rng(seed)
    if data.weights is None:
        return data.take(rng.choice(data.n, k, replace=False))
    # The first k to finish a race of exponential clocks (Efraimidis and Spirakis 2006).
    leaders, times = np.empty(0, np.intp), np.empty(0)
    for start in range(0, data.n, BLOCK_ROWS):
        present = start + np.flatnonzero(data.weights[start : start + BLOCK_ROWS])
        new_times = np.log(rng.standard_exponential(len(present))) - np.log(data.weights[present])
        leaders, times = np.append(leaders, present), np.append(times, new_times)
        if len(times) > k:
            first = times.argpartition(k)[:k]
            leaders, times = leaders[first], times[first]
    return data.take(np.resize(leaders[times.argsort()], k))
