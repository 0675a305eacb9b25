"""Scores that need only each cluster's mean, weight and spread."""

import math
import operator
from typing import NamedTuple

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._ops.passes import add_up, all_distances, distances_at, label
from .._refine.chunked import ChunkedLloyd
from .._util.types import Array
from .resolution import Resolution

BAND = 256  # centres compared with all others at once
CLEAR_BEND = 2.0  # in the slope of the inertia against k, on logarithmic axes


class Clusters(NamedTuple):
    """The clusters with weight. Weights count rows, and are scaled up to a mean of at least 1."""

    weights: Array
    within: float  # the weighted squared distances to the means
    resolution: Resolution

    def bic(self) -> float:
        """For round Gaussians of one variance (Pelleg and Moore 2000). Lower is better."""
        n, k, d = float(self.weights.sum()), len(self.weights), self.resolution.n_directions
        if n <= k:
            return math.inf
        variance = max(self.within / (d * (n - k)), self.resolution.least_variance)
        if variance <= 0:
            return -math.inf
        fit = d * (n * math.log(2 * math.pi * variance) + n - k)
        mixing = -2 * float((self.weights * np.log(self.weights / n)).sum())
        return fit + mixing + k * (d + 1) * math.log(n)

    def calinski_harabasz(self, total: float) -> float:
        """Spread between clusters over spread within them. `total` is `within` for k = 1."""
        n, k = float(self.weights.sum()), len(self.weights)
        if k == 1 or n <= k:
            return math.nan
        return (total / self.within - 1) * (n - k) / (k - 1) if self.within > 0 else math.inf


def count_as_rows(
    weights: Array, cost: float, n_rows: int, unit: float, resolution: Resolution
) -> Clusters:
    """From weights and a cost in a source's `unit` of weight."""
    factor = max(unit, n_rows / float(weights.sum()))
    return Clusters(weights[weights > 0] * factor, cost * factor, resolution)


class Description(NamedTuple):
    clusters: Clusters
    means: Array
    weights: Array  # in the source's unit
    counts: Array  # of the rows with weight


def describe(source: Source, centers: Array, resolution: Resolution) -> Description:
    """The clusters that these centres make."""
    if data := source.in_memory:
        sums = add_up(data, centers.copy(), label(data, centers))
    else:
        (refiner := ChunkedLloyd(source, len(centers))).run(centers, 0, 0.0)
        sums = refiner.sums
    sums.move_centers()
    weights, counts = np.array(sums.weights()), np.empty(len(centers), np.intp)
    sums.sizes(counts)
    cost = math.fsum(sums.costs())
    clusters = count_as_rows(weights, cost, int(counts.sum()), source.weight_unit, resolution)
    return Description(clusters, sums.search.center_array, weights, counts)


def davies_bouldin(source: Source, centers: Array, means: Array, weights: Array) -> float:
    """The mean, over clusters, of the worst ratio of two radii to the gap. Lower is better."""
    filled = weights > 0
    if filled.sum() < 2:
        return math.nan
    radii = source.scan(_summed_distances, operator.add, centers, means)[filled] / weights[filled]
    means, worst = means[filled].astype(np.float64), []
    for first in range(0, len(means), BAND):
        gaps = all_distances(Data(means[first : first + BAND]), means)
        gaps[gaps == 0] = np.inf
        worst.append(((radii[first : first + BAND, None] + radii) / gaps).max(axis=1))
    return float(np.concatenate(worst).mean())


def _summed_distances(chunk: Data, centers: Array, means: Array) -> Array:
    labels = label(chunk, centers)
    distances = distances_at(chunk, means, labels)
    np.sqrt(distances, out=distances)
    if chunk.weights is not None:
        distances *= chunk.weights
    return np.bincount(labels, distances, len(centers))


def elbow(ks: Array, inertias: Array, total: float, n_distinct: int, is_copies: bool) -> int:
    """The place of the sharpest bend of the inertia against k on logarithmic axes.

    There, data without clusters gives a straight line. It starts from the `total` inertia at k = 1.
    It plunges as the distinct rows run out, so bends count only up to half their number.
    """
    first = int(ks[0] == 1)
    curve_ks, curve = np.append(1, ks[first:]), np.append(total, inertias[first:])
    with np.errstate(all="ignore"):
        falls = -np.diff(np.log(curve)) / np.diff(np.log(curve_ks))
        bends = falls[:-1] - falls[1:]
    bends[~np.isfinite(bends) | (2 * curve_ks[1:-1] > n_distinct)] = -np.inf
    sharpest = bends.max(initial=-np.inf)
    if not inertias.all() and (sharpest == -np.inf or (is_copies and sharpest < CLEAR_BEND)):
        return int(inertias.argmin())
    return first + int(bends.argmax()) if len(bends) else 0
