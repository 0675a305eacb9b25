"""The family of methods as a careful user would write it in NumPy, with BLAS for distances.

Each takes X, k and a generator. Like ours, each first makes sure that X is finite.
"""

import math

import numpy as np
from scipy.sparse import csr_array

BLOCK_ROWS = 4096


def norms(X):
    squares = np.einsum("ij,ij->i", X, X)
    assert np.isfinite(squares).all()
    return squares


def to_one(X, squares, center):
    return np.maximum(squares - 2 * (X @ center) + center @ center, 0)


def nearest(X, squares, centers):
    labels, distances = np.empty(len(X), np.intp), np.empty(len(X), X.dtype)
    lengths, scaled = norms(centers), -2 * centers.T
    for first in range(0, len(X), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        scores = X[rows] @ scaled
        scores += lengths
        labels[rows] = scores.argmin(axis=1)
        distances[rows] = np.take_along_axis(scores, labels[rows, None], 1)[:, 0]
    return labels, np.maximum(distances + squares, 0)


def means(X, labels, centers, weights=None):
    weights = np.ones(len(X), X.dtype) if weights is None else weights
    members = csr_array((weights, labels, np.arange(len(X) + 1)), (len(X), len(centers)))
    totals = np.bincount(labels, weights, len(centers))[:, None]
    return np.where(totals, members.T @ X / np.maximum(totals, 1e-30), centers).astype(X.dtype)


def lloyd(X, centers, most_steps, least_fall, weights=None):
    squares, before = norms(X), np.inf
    for _ in range(most_steps):
        labels, distances = nearest(X, squares, centers)
        centers, cost = means(X, labels, centers, weights), np.average(distances, weights=weights)
        if cost > before * (1 - least_fall):
            break
        before = cost
    return centers, labels, distances


def draw(masses, rng):
    totals = np.cumsum(masses, dtype=np.float64)
    return totals.searchsorted(rng.random() * totals[-1])


def spread(X, squares, first, k, choose):
    """Add the row that `choose` picks from the squared distances, k - 1 times."""
    chosen, distances = [first], np.inf
    while len(chosen) < k:
        distances = np.minimum(distances, to_one(X, squares, X[chosen[-1]]))
        chosen.append(choose(distances))
    return X[chosen]


def parallel(X, k, rng):
    squares, chosen = norms(X), rng.integers(len(X), size=1)
    labels, distances = nearest(X, squares, X[chosen])
    for _ in range(5):
        new = np.flatnonzero(rng.random(len(X)) * distances.sum() < 2 * k * distances)
        places, gaps = nearest(X, squares, X[new])
        labels = np.where(gaps < distances, places + len(chosen), labels)
        chosen, distances = np.append(chosen, new), np.minimum(distances, gaps)
    rows, weights = X[chosen], np.bincount(labels, minlength=len(chosen)).astype(X.dtype)
    start = spread(rows, norms(rows), draw(weights, rng), k, lambda d: draw(d * weights, rng))
    return lloyd(rows, start, 100, 1e-4, weights)[0]


def ostrovsky(X, k, rng):
    squares = norms(X)
    around = to_one(X, squares, X.mean(axis=0))
    return spread(X, squares, draw(around + around.mean(), rng), k, lambda d: draw(d, rng))


def forgy(X, k, rng):
    assert np.isfinite(X).all()
    return X[rng.choice(len(X), k, replace=False)]


def random_partition(X, k, rng):
    assert np.isfinite(X).all()
    return means(X, rng.integers(k, size=len(X)), X[:k])


def first(X, k, rng):
    assert np.isfinite(X).all()
    return X[np.sort(np.unique(X[: 2 * k], axis=0, return_index=True)[1])[:k]]


def furthest_first(X, k, rng):
    return spread(X, norms(X), rng.integers(len(X)), k, np.argmax)


def subset_furthest_first(X, k, rng):
    return furthest_first(forgy(X, math.ceil(2 * k * math.log(k)), rng), k, rng)


def density(X, k, rng):
    X = forgy(X, max(8192, 8 * k), rng)
    squares, bands = norms(X), np.array_split(np.arange(len(X)), len(X) // 256)

    def squared(band, end):
        return squares[band, None] - 2 * X[band] @ X[:end].T + squares[:end]

    cutoff = np.quantile(squared(np.arange(48), None), min(0.02, 0.5 / k))
    counts = np.concatenate([np.count_nonzero(squared(b, None) < cutoff, axis=1) for b in bands])
    order = np.argsort(-counts)
    X, squares, gaps = X[order], squares[order], []
    for band in bands:
        earlier = np.arange(band[-1] + 1) < band[:, None]
        gaps.append(squared(band, band[-1] + 1).min(axis=1, where=earlier, initial=np.inf))
    return X[np.argsort(-counts[order] * np.sqrt(np.abs(np.concatenate(gaps))))[:k]]


def intelligent(X, k, rng):
    origin = X.mean(axis=0)
    X, patterns = X - origin, []
    squares = norms(X)
    while len(X) and len(patterns) < max(3 * k, 32):
        center, before = X[squares.argmax()], None
        for _ in range(100):
            members = 2 * (X @ center) > center @ center
            if np.array_equal(members, before):
                break
            center, before = X[members].mean(axis=0), members
        patterns.append((-members.sum(), len(patterns), center + origin))
        X, squares = X[~members], squares[~members]
    return np.array([center for *_, center in sorted(patterns)[:k]])


def lbg(X, k, rng):
    centers, costs = X.mean(axis=0, keepdims=True), np.ones(1)
    while len(centers) < k:
        parents = np.argsort(-costs)[: k - len(centers)]
        nudges = 0.01 * rng.standard_normal(centers[parents].shape, X.dtype)
        centers = np.concatenate([centers, centers[parents] + nudges])
        centers, labels, distances = lloyd(X, centers, 50, 1e-3)
        costs = np.bincount(labels, distances, len(centers))
    return centers


def manhattan(X, k, rng):
    chosen, distances = [rng.integers(len(X))], np.inf
    while len(chosen) < k:
        distances = np.minimum(distances, np.abs(X - X[chosen[-1]]).sum(axis=1))
        chosen.append(draw(distances**2, rng))
    return X[chosen]


def row_by_row(X, centers, n_sweeps, hartigan):
    """Each sweep first finds, for all rows at once, those that would move as things stand."""
    squares = norms(X)
    labels = nearest(X, squares, centers)[0]
    centers = means(X, labels, centers)
    counts = np.bincount(labels, minlength=len(centers)).astype(X.dtype)

    def targets(rows, distances):
        own = np.arange(len(rows)), labels[rows]
        if hartigan:
            staying = distances[own] * counts[own[1]] / np.maximum(counts[own[1]] - 1, 1)
            distances *= counts / (counts + 1)
            distances[own] = staying
        return distances.argmin(axis=1)

    for _ in range(n_sweeps):
        for rows in np.array_split(np.arange(len(X)), len(X) // BLOCK_ROWS + 1):
            distances = squares[rows, None] - 2 * X[rows] @ centers.T + norms(centers)
            for i in rows[targets(rows, distances) != labels[rows]]:
                target = targets([i], norms(centers - X[i])[None])[0]
                if target != labels[i] and counts[labels[i]] > 1:
                    for cluster, change in ((labels[i], -1), (target, 1)):
                        counts[cluster] += change
                        centers[cluster] += (X[i] - centers[cluster]) * (change / counts[cluster])
                    labels[i] = target
    return centers


SEEDINGS = {
    "k-means||": parallel,
    "ostrovsky": ostrovsky,
    "random": forgy,
    "random-partition": random_partition,
    "first": first,
    "furthest-first": furthest_first,
    "subset-furthest-first": subset_furthest_first,
    "density": density,
    "intelligent": intelligent,
    "lbg": lbg,
    "manhattan": manhattan,
}
