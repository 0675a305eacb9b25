"""After Fritzke (2020), *Breathing K-Means*: add centres where the cost is high, then take as many
away where they are of least use.

Here centres are removed by merging the pairs that add the least cost, which needs no pass over the
rows, and only a few Lloyd steps follow each change. The larger and the smaller set of centres each
keep their own bounds from round to round.
"""

import math

import numpy as np

from .._data.memory import Data
from .._kernels.update.ward import WardMerger
from .._ops.dispatch import choose_strategy
from .._util.types import Array
from .duplicates import merge_duplicates
from .lloyd import Lloyd, Watch

DEPTH, MIN_DEPTH = 0.2, 3  # a round adds this share of k centres, and at least so many
STEPS, MIN_FALL = 3, 1e-3  # limits on the Lloyd steps after adding or removing centres
# The search ends after this many rounds in a row that gain less than this share.
PATIENCE, MIN_GAIN, MAX_ROUNDS = 5, 5e-4, 200
# With few rows and centres, rounds are quick, and local minima differ by several per cent.
LONG_PATIENCE, FEW_ROWS, FEW_CENTERS = 25, 2000, 40
# Noise on the logarithms of the clusters' costs, so that rounds split different clusters. It grows
# while rounds fail.
JITTER = 0.2
NUDGE = 0.01  # a new centre starts this share of its cluster's radius from the old one
LARGEST = float(np.finfo(np.float32).max)  # which a nudge must not pass


def breathe(data: Data, centers: Array, seed: int, watch: Watch) -> tuple[Array, int]:
    """Returns the best centres found, which have not yet converged, and the steps taken."""
    k, rng = len(centers), np.random.default_rng(seed)
    depth = min(max(math.ceil(DEPTH * k), MIN_DEPTH), k)
    if repeating := merge_duplicates(data):
        data = repeating.distinct
    few, many = (
        Lloyd(data, size, choose_strategy(data, size, shares_budget=True))
        for size in (k, k + depth)
    )
    merger = WardMerger(many.sums)
    patience = LONG_PATIENCE if data.n <= FEW_ROWS and k <= FEW_CENTERS else PATIENCE
    few.jump(centers)
    lowest, n_steps, idle = few.sums.inertia, 0, 0
    for number in range(1, MAX_ROUNDS + 1):
        jitter = JITTER * max(idle + 2 - PATIENCE, 1)
        many.centers[:k], many.centers[k:] = few.centers, _twins(few, depth, jitter, rng)
        many.jump(many.centers)
        n_steps += many.descend(STEPS, 0.0, MIN_FALL)[0]
        merger.merge(few.centers)
        few.jump(few.centers)
        n_steps += few.descend(STEPS, 0.0, MIN_FALL)[0]
        idle = 0 if few.sums.inertia < lowest * (1 - MIN_GAIN) else idle + 1
        if few.sums.inertia < lowest:
            lowest, centers = few.sums.inertia, few.centers.copy()
        if (watch and watch(number, lowest * data.weight_unit)) or idle == patience or not lowest:
            break
    return centers, n_steps


def _twins(lloyd: Lloyd, count: int, jitter: float, rng: np.random.Generator) -> Array:
    """Near copies of the costliest centres. Zeros stay, so that a sparse centre stays sparse."""
    costs, weights = np.array([lloyd.sums.costs(), lloyd.sums.weights()])
    parents = (costs * np.exp(jitter * rng.standard_normal(len(costs)))).argsort()[-count:]
    twins: Array = lloyd.centers[parents]
    used = twins != 0
    n_used = used.sum(axis=1)
    steps = NUDGE * np.sqrt(np.abs(costs / (weights + 1e-300))[parents] / np.maximum(n_used, 1))
    nudges = steps.repeat(n_used)
    nudges *= rng.standard_normal(len(nudges))
    nudges += twins[used]
    twins[used] = nudges.clip(-LARGEST, LARGEST) if twins.itemsize == 4 else nudges
    return twins
