"""A whole fit: seeding and refining, from several starts."""

import dataclasses
from typing import Any

import numpy as np

from ._data import Data
from ._options import later_seed
from ._refine.lloyd import Lloyd, Log
from ._result import Clustering
from ._seeding import is_random, seeding_method

# A later start must win by more than rounding, which may differ between forms of the same input.
BETTER = 1 - 1e-10


def fit(
    data: Data,
    k: int,
    init: Any,
    n_init: int,
    max_iter: int,
    tol: float,
    seed: int,
    log: Log = None,
) -> tuple[Clustering, list[float]]:
    """The best run, and its clusters' costs in the data's unit of weight."""
    method = seeding_method(init)
    n_runs = n_init if is_random(init) else 1
    start = method(data, k, seed)
    lloyd = Lloyd(data, k)
    best: Clustering | None = None
    for run in range(n_runs):
        if run:
            start = method(data, k, later_seed(seed, run))
        if log:
            log("Initialization complete")
        result = lloyd.run(start, max_iter, tol, log)
        if best is None or result.inertia < best.inertia * BETTER:
            best, costs = result, lloyd.sums.costs()
            if run < n_runs - 1:
                best = dataclasses.replace(
                    best, centers=best.centers.copy(), labels=best.labels.copy()
                )
    assert best
    return best, costs


def count_distinct(data: Data, result: Clustering) -> int:
    """The number of distinct rows with weight, or k if there are more."""
    sizes, k = result.sizes, len(result.sizes)
    if data.weights is not None:
        sizes = np.bincount(result.labels, data.weights, k)
    filled = int(np.count_nonzero(sizes))
    if filled < k and result.inertia:
        return data.count_distinct(k)
    data.check_underflow(result.centers, filled, k)
    return filled
