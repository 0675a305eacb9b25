"""Linde, Buzo and Gray (1980), *An Algorithm for Vector Quantizer Design*: split and refine."""

import numpy as np

from .._data.centers import centers_for
from .._data.memory import Data
from .._ops.passes import overall_mean
from .._refine.lloyd import Lloyd
from .._util.types import Array

NUDGE = 0.01  # of the way to the cluster's furthest row
MIN_FALL = 1e-3  # of the inertia in a step: the paper's threshold
MAX_STEPS = 50


def lbg(data: Data, k: int, seed: int) -> Array:
    """From the mean, double the centres up to k. The last round splits the costliest clusters."""
    centers = overall_mean(data)[0]
    lloyd, distances = Lloyd(data, 1), np.empty(data.n)
    result = lloyd.run(centers, 0, 0.0)
    while len(centers) < k:
        lloyd.search.inertia(result.labels, distances)
        costs = np.array(lloyd.sums.costs())
        parents = np.argsort(-costs, kind="stable")[: k - len(centers)]
        furthest = data.take(_furthest_members(data, result.labels, distances, len(centers)))
        nudges = NUDGE * furthest[parents] - NUDGE * centers[parents]
        start = np.concatenate([centers, centers[parents] + nudges])
        with np.errstate(over="ignore"):  # a centre may lie at the end of float32's range
            start[parents] = np.nan_to_num(start[parents] - nudges)
        del lloyd, result
        lloyd = Lloyd(data, len(start))
        start = centers_for(data.metric, start, "centers")
        result = lloyd.run(start, MAX_STEPS, 0.0, least_fall=MIN_FALL)
        centers = result.centers
    return centers


def _furthest_members(data: Data, labels: Array, distances: Array, k: int) -> Array:
    if data.weights is not None:
        distances[data.weights == 0] = -1
    greatest = np.zeros(k)
    np.maximum.at(greatest, labels, distances)
    candidates = np.flatnonzero(distances == greatest[labels])[::-1]
    members = np.full(k, candidates[-1])
    members[labels[candidates]] = candidates  # the first of equals is written last
    return members
