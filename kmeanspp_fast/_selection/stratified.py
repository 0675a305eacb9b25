"""A sample that holds rows of every cluster, however small, with weights that stand for the rest.

Each cluster keeps the rows whose uniform random number, over their weight, is least: the priority
sampling of Duffield, Lund and Thorup (2007). With one seed, the samples for different clusterings
share most of their rows, so that their scores can be compared.
"""

import operator
from typing import NamedTuple

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._ops.draws import Picked, join, pick
from .._ops.passes import label
from .._util.options import later_seed
from .._util.types import Array

# The rows that each cluster gets before the rest are shared by weight: this many, if they take at
# most half the sample, and never fewer than the second number.
ROWS_PER_CLUSTER, MIN_ROWS_PER_CLUSTER = 32, 2


class Sample(NamedTuple):
    rows: Data
    labels: Array
    copies: Array | None  # the rows' own weights in X; None if these are all the rows


def sample_by_labels(data: Data, labels: Array, size: int, seed: int) -> Sample:
    """The labels count from 0."""
    counts = np.bincount(labels[data.present_rows()], minlength=labels.max() + 1)
    if counts.sum() <= size:
        return Sample(data, labels, None)
    return _sample(data, labels, None, np.bincount(labels, data.weights), counts, size, seed)


def sample_by_centers(
    source: Source, centers: Array, weights: Array, counts: Array, size: int, seed: int
) -> Sample:
    """`weights` and `counts` are those of the clusters that these centres make."""
    return _sample(source, None, centers, weights, counts, size, seed)


def _sample(
    source: Source,
    labels: Array | None,
    centers: Array | None,
    weights: Array,
    counts: Array,
    size: int,
    seed: int,
) -> Sample:
    least = min(max(size // (2 * len(counts)), MIN_ROWS_PER_CLUSTER), ROWS_PER_CLUSTER)
    quotas = np.minimum(counts, least)
    quotas += (max(size - quotas.sum(), 0) * (weights / weights.sum())).astype(np.intp)
    takes_all = counts.sum() <= size
    if takes_all:
        quotas = counts
    with np.errstate(divide="ignore"):  # a limit that all but surely lets a whole quota through
        limits = np.where(counts > quotas, (quotas + 6 * np.sqrt(quotas) + 20) / weights, np.inf)
    found = source.scan(_candidates, operator.add, labels, centers, limits, seed)
    picked = join([piece[0] for piece in found])
    labels, keys = (np.concatenate([piece[place] for piece in found]) for place in (1, 2))

    order = np.lexsort((keys, labels))
    ranks = np.arange(len(order)) - labels[order].searchsorted(labels[order])
    own_quotas: Array = quotas[labels[order]]
    first_left_out = order[ranks == own_quotas]
    limits[labels[first_left_out]] = keys[first_left_out]
    kept = np.flatnonzero(keys < limits[labels])
    picked, labels = picked.select(kept), labels[kept]
    shares = np.maximum(picked.weights, 1 / limits[labels])
    shares *= weights[labels] / np.bincount(labels, shares)[labels]
    rows = picked.as_data(source, shares)
    rows.weight_unit *= source.weight_unit
    return Sample(rows, labels, None if takes_all else picked.weights * source.weight_unit)


def _candidates(
    chunk: Data, labels: Array | None, centers: Array, limits: Array, seed: int
) -> list[tuple[Picked, Array, Array]]:
    labels = label(chunk, centers) if labels is None else labels
    keys = np.random.default_rng([later_seed(seed, -4), chunk.first_row]).random(chunk.n)
    if chunk.weights is not None:
        with np.errstate(divide="ignore"):
            keys /= chunk.weights
    rows = np.flatnonzero(keys < limits[labels])
    return [(pick(chunk, rows), labels[rows], keys[rows])]
