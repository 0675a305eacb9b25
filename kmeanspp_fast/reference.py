"""Each method in plain NumPy: the specification, the tests' oracle and the baseline.

These functions trust their input, and take time in proportion to rows x centres x columns.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._data.globe import EARTH_RADIUS
from ._model.clustering import Clustering
from ._util.types import Array

__all__ = [
    "alternate",
    "assign",
    "assign_within",
    "best_on_a_line",
    "great_circle",
    "kmeans",
    "kmeans_plusplus",
    "lloyd",
    "manhattan",
    "medians",
    "mixed_costs",
    "nearest_lists",
    "pam",
    "prototypes",
]

BLOCK_VALUES = 1 << 16  # distances computed at once


def squared_distances(X: Array, centers: Array) -> Array:
    """The definition of distance: float64 differences, squared and added in column order."""
    distances = np.zeros((len(X), len(centers)))
    for column, center_column in zip(X.T, centers.T, strict=True):
        distances += np.subtract.outer(column, center_column, dtype=np.float64) ** 2
    return distances


def nearest(X: Array, centers: Array) -> tuple[Array, Array]:
    """Each row's nearest centre, the lowest index on a tie, and the squared distance to it."""
    labels, distances = np.empty(len(X), np.int32), np.empty(len(X))
    size = max(1, BLOCK_VALUES // len(centers))
    for first in range(0, len(X), size):
        block = squared_distances(X[first : first + size], centers)
        labels[first : first + size] = block.argmin(axis=1)
        distances[first : first + size] = block.min(axis=1)
    return labels, distances


def assign(X: Array, centers: Array) -> Array:
    """Each row's nearest centre."""
    return nearest(X, centers)[0]


def nearest_lists(X: Array, centers: Array, n_nearest: int) -> tuple[Array, Array]:
    """Each row's nearest centres in order, the lowest index first on a tie, and their distances."""
    size = max(1, BLOCK_VALUES // len(centers))
    labels, distances = np.empty((len(X), n_nearest), np.int32), np.empty((len(X), n_nearest))
    for first in range(0, len(X), size):
        block, rows = (
            squared_distances(X[first : first + size], centers),
            slice(first, first + size),
        )
        labels[rows] = block.argsort(axis=1, kind="stable")[:, :n_nearest]
        distances[rows] = np.take_along_axis(block, labels[rows], axis=1)
    return labels, distances


def draw(masses: Array, count: int, rng: np.random.Generator) -> Array:
    """Independent indices, each in proportion to its mass."""
    cumulative = np.cumsum(masses, dtype=np.float64)
    return np.asarray(cumulative.searchsorted(rng.random(count) * cumulative[-1], side="right"))


def kmeans_plusplus(
    X: Array,
    n_clusters: int,
    *,
    given: Array | None = None,
    n_local_trials: int | None = None,
    sample_weight: Array | None = None,
    random_state: Any = None,
) -> tuple[Array, Array]:
    """Draw the first centre by weight, and each later one by weight x D^2.

    With several trials, keep the draw that leaves the least cost. X needs `n_clusters` distinct
    rows with weight.
    """
    rng = np.random.default_rng(random_state)
    weights = _weights(X, sample_weight)
    trials = n_local_trials or 2 + int(math.log(n_clusters))
    indices = [draw(weights, 1, rng)[0]] if given is None else []
    closest = nearest(X, X[indices] if given is None else given)[1]
    while len(indices) < n_clusters:
        candidates = draw(weights * closest, trials, rng)
        outcomes = [np.minimum(closest, nearest(X, X[[index]])[1]) for index in candidates]
        best = np.argmin([(weights * outcome).sum() for outcome in outcomes])
        indices.append(candidates[best])
        closest = outcomes[best]
    return X[indices], np.array(indices)


def refill(X: Array, weights: Array, labels: Array, distances: Array, n_clusters: int) -> Array:
    """New labels, where each empty cluster in turn has taken the farthest row with its copies.

    A cluster's last distinct row is never taken, and rows without weight do not count.
    """
    labels, present, waiting = labels.copy(), weights > 0, weights > 0
    empty = sorted(set(range(n_clusters)) - set(labels[present].tolist()))
    for row in np.argsort(-distances, kind="stable") if empty else ():
        if not waiting[row]:
            continue
        members = present & (labels == labels[row])
        copies = members & (X[row] == X).all(axis=1)
        waiting &= ~copies
        if copies.sum() < members.sum():
            labels[copies] = empty.pop(0)
        if not empty:
            break
    return labels


def means(X: Array, weights: Array, labels: Array, centers: Array) -> Array:
    """Each cluster's weighted mean, in the centres' dtype. An empty cluster's centre stays."""
    present = np.flatnonzero(weights)
    X, weights, labels = X[present], weights[present], labels[present]
    filled, firsts = np.unique(labels, return_index=True)
    # Averaging offsets from one member keeps the mean of equal rows exact.
    anchors = centers.astype(np.float64)
    anchors[filled] = X[firsts]
    totals = np.bincount(labels, weights)[filled]
    for column, anchor in zip(X.T, anchors.T, strict=True):
        anchor[filled] += np.bincount(labels, weights * (column - anchor[labels]))[filled] / totals
    return anchors.astype(centers.dtype)


def lloyd(
    X: Array,
    centers: Array,
    *,
    max_iter: int = 300,
    tol: float = 1e-4,
    sample_weight: Array | None = None,
) -> Clustering:
    """Lloyd's steps from the given centres, until no label changes or both tolerances are met."""
    weights = _weights(X, sample_weight)
    middle = np.average(X, axis=0, weights=weights)
    variance = np.average((X - middle) ** 2, axis=0, weights=weights).mean()
    labels, distances = nearest(X, centers)
    inertia, changed, converged, n_iter = (weights * distances).sum(), True, False, 0
    while n_iter < max_iter and not converged:
        n_iter += 1
        members = refill(X, weights, labels, distances, len(centers))
        if not changed and (members == labels).all():
            break
        old_centers, old_inertia = centers, inertia
        centers = means(X, weights, members, centers)
        labels, distances = nearest(X, centers)
        inertia, changed = (weights * distances).sum(), bool((labels != members)[weights > 0].any())
        shift = (np.subtract(centers, old_centers, dtype=np.float64) ** 2).sum()
        converged = shift <= tol * variance and old_inertia - inertia <= tol * old_inertia
    sizes = np.bincount(labels, minlength=len(centers))
    converged = converged or not changed
    return Clustering(centers, labels, float(inertia), sizes, n_iter, converged, metric="euclidean")


def kmeans(
    X: Array,
    n_clusters: int,
    *,
    max_iter: int = 300,
    tol: float = 1e-4,
    sample_weight: Array | None = None,
    random_state: Any = None,
) -> Clustering:
    """Greedy k-means++, then Lloyd."""
    start, _ = kmeans_plusplus(
        X, n_clusters, sample_weight=sample_weight, random_state=random_state
    )
    return lloyd(X, start, max_iter=max_iter, tol=tol, sample_weight=sample_weight)


def best_on_a_line(values: Array, n_clusters: int, sample_weight: Array | None = None) -> Array:
    """The centres with the least inertia, by the dynamic programme of Bellman (1973).

    The values need `n_clusters` distinct ones with weight. Time grows with their number squared.
    """
    weights = _weights(values, sample_weight)
    points, places = np.unique(values[weights > 0].astype(np.float64), return_inverse=True)
    weights, n = np.bincount(places, weights[weights > 0]), len(points)
    # least[c, end] is the cost of the first `end` points in c clusters.
    least, starts = np.full((n_clusters + 1, n + 1), np.inf), np.zeros((n_clusters + 1, n + 1), int)
    least[0, 0] = 0
    # Of the cluster from each start to the latest point: its weight, its cost, and how far below
    # that point its mean lies. Each is a sum of positive terms, so nothing cancels.
    totals, costs, below = np.zeros((3, n))
    for last, weight in enumerate(weights):
        below[:last] += points[last] - points[last - 1]
        kept = totals[:last] / (totals[:last] + weight)
        costs[:last] += weight * kept * below[:last] ** 2
        below[:last] *= kept
        totals[: last + 1] += weight
        options = least[:-1, : last + 1] + costs[: last + 1]
        least[1:, last + 1], starts[1:, last + 1] = options.min(axis=1), options.argmin(axis=1)
    labels, end = np.empty(n, np.intp), n
    for c in range(n_clusters, 0, -1):
        labels[starts[c, end] : end], end = c - 1, starts[c, end]
    heaviest_first = np.argsort(-weights)  # so that each mean is measured from near itself
    rows = points[heaviest_first, None], weights[heaviest_first], labels[heaviest_first]
    return means(*rows, np.zeros((n_clusters, 1)))


def manhattan(X: Array, centers: Array) -> Array:
    """Every row's distance to every centre: float64 differences, added in column order."""
    distances = np.zeros((len(X), len(centers)))
    for column, center_column in zip(X.T, centers.T, strict=True):
        distances += np.abs(np.subtract.outer(column, center_column, dtype=np.float64))
    return distances


def mixed_costs(X: Array, centers: Array, n_categorical: int = 0, gamma: float = 1.0) -> Array:
    """Squared distances, plus `gamma` for each of the last columns that differs. NaN adds 0."""
    squares, mismatches = np.zeros((2, len(X), len(centers)))
    for j, (column, center_column) in enumerate(zip(X.T, centers.T, strict=True)):
        gaps = np.nan_to_num(np.subtract.outer(column, center_column, dtype=np.float64))
        if j < X.shape[1] - n_categorical:
            squares += gaps**2
        else:
            mismatches += gaps != 0
    return np.asarray(squares + gamma * mismatches)


def great_circle(X: Array, centers: Array) -> Array:
    """Kilometres between latitudes and longitudes in degrees, by the haversine formula."""
    rows, points = np.radians(X, dtype=np.float64), np.radians(centers, dtype=np.float64)
    across: Array = np.sin((rows[:, None] - points) / 2) ** 2
    radii: Array = np.outer(np.cos(rows[:, 0]), np.cos(points[:, 0]))
    sines: Array = np.sqrt(across[..., 0] + radii * across[..., 1])
    return np.asarray(2 * EARTH_RADIUS * np.arcsin(sines.clip(0, 1)))


def medians(X: Array, weights: Array, center: Array) -> Array:
    """The weighted median of each column, halfway between two values if the weight is split."""
    order = X.argsort(axis=0)
    values, passed = np.take_along_axis(X, order, axis=0), weights[order].cumsum(axis=0)
    columns, half = np.arange(X.shape[1]), passed[-1] / 2
    lower: Array = values[(passed >= half).argmax(axis=0), columns].astype(np.float64)
    upper: Array = values[(passed > half).argmax(axis=0), columns].astype(np.float64)
    return np.where(lower == upper, lower, lower / 2 + upper / 2).astype(center.dtype)


def prototypes(X: Array, weights: Array, center: Array, n_categorical: int = 0) -> Array:
    """Means, and for the last columns the lowest modes. A column of NaN keeps its value."""
    center = center.copy()
    for j, column in enumerate(X.T):
        values, own = column[~np.isnan(column)].astype(np.float64), weights[~np.isnan(column)]
        if len(values) and j < X.shape[1] - n_categorical:
            center[j] = values[0] + np.average(values - values[0], weights=own)
        elif len(values):
            levels, codes = np.unique(values, return_inverse=True)
            center[j] = levels[np.bincount(codes, own).argmax()]
    return center


def alternate(
    X: Array,
    centers: Array,
    costs: Callable[[Array, Array], Array] = mixed_costs,
    update: Callable[[Array, Array, Array], Array] = prototypes,
    *,
    n_fixed: int = 0,
    trim: float = 0.0,
    max_iter: int = 300,
    sample_weight: Array | None = None,
) -> tuple[Array, Array, float]:
    """Lloyd's loop under any cost, until no label changes. An empty cluster's centre stays.

    `update` takes a cluster's rows, their weights and its centre. Returns the centres, the labels
    and the inertia.
    """
    weights, centers, before = _weights(X, sample_weight), centers.copy(), None
    for step in range(max_iter + 1):
        table = costs(X, centers)
        labels, least = table.argmin(axis=1), table.min(axis=1)
        if trim:
            order = np.argsort(-least)
            beyond = weights[order].cumsum() > trim * weights.sum() * (1 + 1e-12)
            labels[least > least[order[beyond.argmax()]]] = -1
        if step == max_iter or np.array_equal(labels, before):  # type: ignore[arg-type]
            break
        for c in range(n_fixed, len(centers)):
            if (members := (labels == c) & (weights > 0)).any():
                centers[c] = update(X[members], weights[members], centers[c])
        before = labels
    return centers, labels, float((weights * least)[labels >= 0].sum())


def assign_within(costs: Array, min_size: Any = 0, max_size: Any = math.inf) -> Array:
    """The cheapest labels within limits on their counts, for a table of costs.

    Rows join one at a time, each along the cheapest chain of moves, which Bellman and Ford's
    algorithm finds. A chain that ends in a cluster below its lower limit comes first.
    """
    n, k = costs.shape
    labels, sizes, clusters = np.full(n, -1), np.zeros(k), np.arange(k)
    steps, movers = np.full((k, k), np.inf), np.zeros((k, k), np.intp)
    for row in range(n):
        totals, paths = costs[row].copy(), [[c] for c in range(k)]
        for _ in range(k):
            offers: Array = totals[:, None] + steps
            before = totals.copy()
            for source, target in np.argwhere(offers < totals).tolist():
                # Rounding could otherwise make it pay to go round in a circle.
                if (
                    target not in paths[source]
                    and totals[source] + steps[source, target] < totals[target]
                ):
                    totals[target] = totals[source] + steps[source, target]
                    paths[target] = [*paths[source], target]
            if np.array_equal(totals, before):
                break
        is_open = sizes < min_size if (sizes < min_size).any() else sizes < max_size
        path = paths[np.where(is_open, totals, np.inf).argmin()]
        labels[row], labels[movers[path[:-1], path[1:]]] = path[0], path[1:]
        sizes[path[-1]] += 1
        for c in path:
            members = np.flatnonzero(labels == c)
            changes: Array = costs[members] - costs[members, c, None]
            movers[c] = members[changes.argmin(axis=0)]
            steps[c] = changes[changes.argmin(axis=0), clusters]
    return labels


def pam(
    distances: Array, medoids: Array, *, n_fixed: int = 0, sample_weight: Array | None = None
) -> Array:
    """The swap phase of Kaufman and Rousseeuw (1990): make the best swap until none gains.

    `distances[i, j]` is from row i to candidate j, and `medoids` are the first candidates.
    """
    weights, medoids = _weights(distances, sample_weight), np.array(medoids)
    while n_fixed < len(medoids):
        outcomes = np.full((len(medoids), distances.shape[1]), np.inf)
        for m in range(n_fixed, len(medoids)):
            others = distances[:, np.delete(medoids, m)].min(axis=1, initial=np.inf)
            outcomes[m] = weights @ np.minimum(distances, others[:, None])
        if not outcomes.min() < weights @ distances[:, medoids].min(axis=1) * (1 - 1e-12):
            break
        m, medoids[m] = divmod(int(outcomes.argmin()), distances.shape[1])
    return medoids


def column_moments(X: Array, sample_weight: Array | None = None) -> tuple[Array, Array]:
    """The weighted means and standard deviations that `scale=True` uses."""
    weights = _weights(X, sample_weight)
    anchor = X[weights.argmax()].astype(np.float64)  # keeps a constant column's mean exact
    shifts = np.average(X - anchor, axis=0, weights=weights)
    return anchor + shifts, np.sqrt(np.average((X - anchor - shifts) ** 2, axis=0, weights=weights))


def _weights(X: Array, sample_weight: Array | None) -> Array:
    return np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, np.float64)
