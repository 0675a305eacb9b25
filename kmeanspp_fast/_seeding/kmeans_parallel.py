"""Bahmani, Moseley, Vattani, Kumar and Vassilvitskii (2012), *Scalable K-Means++*: k-means||."""

import math
import operator

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._kernels.seeding.rejection import Sampler
from .._ops.dispatch import make_search
from .._ops.distinct import count_distinct
from .._ops.draws import Picked, cover, draw_by_distance, join, one_row
from .._ops.passes import label, weigh_labels
from .._refine.lloyd import BETTER, Lloyd
from .._util.options import later_seed
from .._util.types import Array
from .kmeans_plusplus import plusplus

OVERSAMPLING, ROUNDS = 2.0, 5
MAX_STEPS, TOLERANCE = 100, 1e-4  # of Lloyd on the candidates
# Clustering the candidates is cheap beside a pass over X, so it is repeated and the best is kept.
# It runs once more for each so many rows that X has for a centre.
ROWS_PER_START, MAX_STARTS = 1000, 6
MAX_HELD_COLUMNS = 4096  # wider rows are mostly sparse, and are made dense a round at a time


def parallel(
    source: Source,
    k: int,
    seed: int,
    oversampling_factor: float = OVERSAMPLING,
    n_rounds: int = ROUNDS,
) -> Array:
    """Cluster the candidates, each weighted by the rows nearest to it."""
    data = candidates(source, k, seed, oversampling_factor * k, n_rounds)
    if data.n < k:
        return np.resize(data.take(), (k, source.d))
    lloyd, lowest = Lloyd(data, k), math.inf
    for run in range(min(source.n // (ROWS_PER_START * k) + 1, MAX_STARTS)):
        result = lloyd.run(plusplus(data, k, later_seed(seed, -run))[0], MAX_STEPS, TOLERANCE)
        if result.inertia < lowest * BETTER:
            lowest, centers = result.inertia, result.centers.copy()
    return centers


def candidates(source: Source, k: int, seed: int, size: float, n_rounds: int) -> Data:
    """Each round makes a Poisson number of independent draws by D^2, `size` on average.

    More are drawn until there are k distinct candidates, or no more rows.
    """
    size = min(size, 8 * source.n)
    if (data := source.in_memory) and data.d <= MAX_HELD_COLUMNS:
        return _by_rejection(data, k, seed, size, n_rounds)
    return _by_passes(source, k, seed, size, n_rounds)


def _by_rejection(data: Data, k: int, seed: int, size: float, n_rounds: int) -> Data:
    """Draw each round by rejection sampling, which needs no pass but must reach any row."""
    most = min(int(n_rounds * size + 10 * math.sqrt(n_rounds * size)) + 10, data.n)
    centers = np.empty((min(most + k, data.n), data.d), data.dtype)
    indices, search = np.empty(len(centers), np.intp), make_search(data, centers)
    sampler, rng = Sampler(search, indices, seed), np.random.default_rng(seed)
    count = sampler.draw_until(1)
    for number in range(n_rounds):
        if count == most or not sampler.draw_many(drawn := np.empty(rng.poisson(size), np.intp)):
            break
        sampler.choose_all(drawn := np.unique(drawn)[: most - count])
        count += len(drawn)
        if data.progress:
            data.progress.count("seeding", number + 1, n_rounds)
    data.check(search)
    count = sampler.draw_until(count + k - count_distinct(data.subset(indices[:count]), k))
    del sampler, search
    weights = weigh_labels(data, label(data, centers[:count]), count)
    return data.subset(indices[:count], weights)


def _by_passes(source: Source, k: int, seed: int, size: float, n_rounds: int) -> Data:
    """Draw each round in a pass, for rows in chunks or too wide to hold all the candidates."""
    first = one_row(source, seed)
    if source.in_memory:
        first = Picked(first.indices, first.weights, None)
    pieces, batches, number = [first], [first.as_data(source, np.ones(1))], 0
    while number < n_rounds or count_distinct(_as_data(source, pieces), k) < k:
        number += 1
        wanted = size if number <= n_rounds else max(size, k)
        draws = draw_by_distance(source, batches, wanted, later_seed(seed, number))
        if not draws.total:
            break
        if drawn := draws.finish():
            pieces.append(drawn[0])
            batches.append(_as_data(source, pieces[-1:]))
        if source.progress:
            source.progress.count("seeding", number, max(n_rounds, number))
    weights = source.scan(_nearest_weights, operator.add, batches)
    source.forget()
    return join(pieces).as_data(source, weights)


def _as_data(source: Source, pieces: list[Picked]) -> Data:
    picked = join(pieces)
    return picked.as_data(source, np.ones(len(picked)))


def _nearest_weights(chunk: Data, batches: list[Data]) -> Array:
    n_candidates = sum(batch.n for batch in batches)
    return weigh_labels(chunk, cover(chunk, batches)[0], n_candidates)
