"""Bringing clusters of weighted rows within their limits, by moving and swapping whole rows.

That is as hard as bin packing, so this is a greedy search, and it may fail where a way exists.
"""

import heapq

import numpy as np

from .._data.limits import ROUNDING
from .._data.memory import Data
from .._util.options import fixed_generator
from .._util.types import Array
from .dispatch import make_cost_search
from .passes import cost_table, weigh_labels

MAX_MEMBERS, MAX_OUTSIDERS = 256, 512  # the rows that one step considers, on each side
STEPS_PER_CLUSTER, SPARE_STEPS = 20, 100


def excess_over(sizes: Array, limits: Array) -> Array:
    """How far each size is below its lower limit, and how far above its upper one."""
    return np.array([limits[0] - sizes, sizes - limits[1]]).clip(0)


def repair(data: Data, centers: Array, labels: Array, limits: Array) -> bool:
    """Change `labels` until the limits hold. Returns whether they do. All rows have weight."""
    assert data.weights is not None
    if _descend(data, centers, labels, limits):
        return True
    labels[...] = _pack_heaviest_first(data.weights, limits)
    return _descend(data, centers, labels, limits)


def _descend(data: Data, centers: Array, labels: Array, limits: Array) -> bool:
    k, rng, costs = len(centers), fixed_generator(), np.empty(data.n)
    search = make_cost_search(data, centers)
    for _ in range(STEPS_PER_CLUSTER * k + SPARE_STEPS):
        sizes = weigh_labels(data, labels, k)
        excess, negligible = excess_over(sizes, limits).sum(axis=0), ROUNDING * sizes.sum()
        if excess.max() <= negligible:
            return True
        search.inertia(labels, costs)
        worst_first = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > negligible)]
        if not any(
            _exchange(data, centers, labels, costs, sizes, limits, int(cluster), rng)
            for cluster in worst_first
        ):
            break
    return False


def _exchange(
    data: Data,
    centers: Array,
    labels: Array,
    costs: Array,
    sizes: Array,
    limits: Array,
    cluster: int,
    rng: np.random.Generator,
) -> bool:
    """Make the move or swap with one cluster that removes excess most cheaply, if any does."""
    k, weights = len(centers), data.weights_of(np.arange(data.n))
    members = rng.permutation(np.flatnonzero(labels == cluster))[:MAX_MEMBERS]
    can_help = sizes < limits[1] if sizes[cluster] > limits[1, cluster] else sizes > limits[0]
    others = np.flatnonzero(can_help[labels] & (labels != cluster))
    joining = cost_table(data, centers[[cluster]])[others, 0] - costs[others]
    if len(others) > MAX_OUTSIDERS:
        nearest = joining.argpartition(MAX_OUTSIDERS)[:MAX_OUTSIDERS]
        others, joining = others[nearest], joining[nearest]
    # A move is a swap with a row of no weight, of which each side gets one for each cluster.
    partners = np.append(labels[others], np.delete(np.arange(k), cluster))
    leaving = np.zeros((len(members) + 1, k))
    if len(members):
        leaving[:-1] = cost_table(data.subset(members), centers) - costs[members, None]
    sent, taken = np.append(weights[members], 0)[:, None], np.pad(weights[others], (0, k - 1))
    prices: Array = sent * leaving[:, partners] + taken * np.pad(joining, (0, k - 1))
    flows: Array = sent - taken

    def relief(clusters: Array, change: Array) -> Array:
        before = excess_over(sizes[clusters], limits[:, clusters]).sum(axis=0)
        after = excess_over(sizes[clusters] + change, limits[:, clusters]).sum(axis=0)
        return np.asarray(before - after)

    gains = relief(np.array([cluster]), -flows) + relief(partners, flows)
    is_gain = gains > ROUNDING * sizes.sum() / 2
    if not is_gain.any():
        return False
    rates = np.where(is_gain, prices / np.where(is_gain, gains, 1), np.inf)
    member, other = np.unravel_index(rates.argmin(), rates.shape)
    labels[members[member : member + 1]] = partners[other]
    labels[others[other : other + 1]] = cluster
    return True


def _pack_heaviest_first(weights: Array, limits: Array) -> Array:
    """Each row goes to the cluster that is farthest below an even share of its room."""
    least, most = limits
    share = (weights.sum() - least.sum()) / max((most - least).sum(), 1e-300)
    wants = [(-float(want), c) for c, want in enumerate(least + share * (most - least))]
    heapq.heapify(wants)
    labels = np.empty(len(weights), np.int32)
    for row in np.argsort(-weights, kind="stable"):
        lack, labels[row] = wants[0]
        heapq.heapreplace(wants, (lack + weights[row], wants[0][1]))
    return labels
