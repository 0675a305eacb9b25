"""Means over all pairs of rows, in O(n) memory."""

import copy
import math
from itertools import pairwise

import numpy as np

from .._data.input.dtypes import FLOAT64
from .._data.memory import Data
from .._data.metrics import EUCLIDEAN, PLAIN_METRICS
from .._kernels.pairwise.all_pairs import Term
from .._kernels.pairwise.sparse_pairs import SparsePairs
from .._kernels.pairwise.streamed_pairs import StreamedPairs
from .._kernels.pairwise.symmetric_pairs import SymmetricPairs
from .._util.types import Array
from .completing import impute
from .dispatch import make_table
from .distinct import check_underflow
from .passes import TABLE_VALUES, check_table, means_of, nearest

# The largest distance is scaled to about SCALED_EXTENT. Floats then hold the squares of distances
# down to MIN_RESOLUTION times that.
SCALED_EXTENT, MIN_RESOLUTION = 2.0**56, 1e-28
# Smaller clusters leave vector lanes empty in the kernel that computes each pair only once.
MIN_MEAN_CLUSTER_SIZE = 20
# Floats hold the squares of distances in this range without scaling.
MIN_FLOAT_DISTANCE, MAX_FLOAT_DISTANCE = 1e-10, 1e18


def cluster_means(data: Data, starts: Array, term: Term) -> tuple[Array, Array]:
    """Each row's weighted mean term over its own cluster, and its smallest over another.

    Cluster c is the rows from starts[c] to starts[c + 1], which all have weight.
    """
    labels = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
    if data.metric.skips_gaps:
        data = impute(data, labels)
        data = data if data.metric.n_levels else data.read_by(EUCLIDEAN)
    if data.metric.name not in PLAIN_METRICS:
        return _means_by_table(data, starts, labels)
    origins, sums = means_of(data, labels, len(starts) - 1)
    distances = np.empty(data.n)
    sums.search.reload()
    sums.search.inertia(labels, distances)
    spreads = np.maximum.reduceat(distances, starts[:-1])
    finest = math.sqrt(spreads.min(where=spreads > 0, initial=np.inf))
    own, other = _means(data, starts, origins, finest, term, 0.0)
    if not (data.is_sparse or np.maximum(own, other).all()):
        # Floats may have lost the gap between two clusters of equal rows, so use float64.
        return _means(data, starts, origins, 0.0, term, 0.0)
    return own, other


def _means_by_table(data: Data, starts: Array, labels: Array) -> tuple[Array, Array]:
    """For any other metric, whose own distance is then the term."""
    size = min(max(TABLE_VALUES // data.n, 16), data.n)
    table = make_table(data, np.zeros((size, data.d), data.dtype))
    distances = np.empty((data.n, size))
    weights, own, other = data.weights_of(np.arange(data.n)), np.empty(data.n), np.empty(data.n)
    totals = np.add.reduceat(weights, starts[:-1])[:, None]
    for first in range(0, data.n, size):
        rows = np.arange(first, first + size).clip(max=data.n - 1)
        table.place(rows)
        table.write(distances)
        if data.weights is not None:
            distances *= weights[:, None]
        means = np.array([distances[a:b].sum(axis=0) for a, b in pairwise(starts)]) / totals
        check_table(data, table, float(means.max()))
        own[rows], means[labels[rows], range(size)] = means[labels[rows], range(size)], np.inf
        other[rows] = means.min(axis=0)
    return own, other


def share_within(data: Data, radius: float) -> Array:
    """For each row, the share of all weight that is nearer to it than `radius`."""
    probes = data.take(np.linspace(0, data.n - 1, min(data.n, 9)).astype(np.intp))
    origin = np.sort(probes, axis=0)[len(probes) // 2][None]
    return _means(data, np.array([0, data.n]), origin, radius, Term.WITHIN, radius)[0]


def _means(
    data: Data, starts: Array, origins: Array, finest: float, term: Term, radius: float
) -> tuple[Array, Array]:
    """Run the kernel that suits the data.

    `origins` has a point in each cluster. `finest` is the smallest distance that must be resolved,
    or 0 to force float64.
    """
    weights = data.weights_of(np.arange(data.n))
    shares = weights / np.add.reduceat(weights, starts[:-1]).repeat(np.diff(starts))
    own, other = np.empty(data.n), np.empty(data.n)
    extent = 2 * math.sqrt(nearest(data, origins[:1])[1].max())
    if extent < 1e-155:
        check_underflow(data, origins, 1, 2)
    if data.is_sparse:
        SparsePairs(data.rows(), starts, shares, term, radius**2, own, other).run()
        return own, other
    beyond_floats = finest < MIN_RESOLUTION * extent or not 1e-20 < extent < 1e37
    if beyond_floats or data.n < MIN_MEAN_CLUSTER_SIZE * len(origins):
        if not MIN_FLOAT_DISTANCE < finest <= extent < MAX_FLOAT_DISTANCE:
            data = copy.copy(data)
            data.dtype = FLOAT64
        StreamedPairs(data.rows(), starts, shares, term, radius * radius, own, other).run()
        return own, other
    scale = math.ldexp(SCALED_EXTENT, -math.frexp(extent)[1])
    limit = min(radius * scale, 2 * SCALED_EXTENT) ** 2
    SymmetricPairs(data.rows(), starts, shares, term, limit, own, other).run(origins, scale)
    term_scale = {Term.DISTANCE: scale, Term.SQUARE: scale * scale, Term.WITHIN: 1.0}[term]
    return own / term_scale, other / term_scale
