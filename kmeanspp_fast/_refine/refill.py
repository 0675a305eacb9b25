"""Giving rows to clusters that have lost all theirs."""

import numpy as np

from .._data import Data
from .._kernels.distinct import number_distinct
from .._kernels.lloyd import Strategy
from .._kernels.sums import Sums


def refill(data: Data, strategy: Strategy, sums: Sums) -> float:
    """Move the farthest rows, each with its copies, to the empty clusters in index order.

    A cluster's last distinct row stays. This changes the centres and the sums but not the
    strategy's labels. Returns the centres' total squared shift.
    """
    search, labels, order = strategy.search, strategy.row_labels(), strategy.order
    centers = search.center_array
    k = len(centers)
    counts = np.empty(k, np.intp)
    sums.sizes(counts)
    empty = np.flatnonzero(counts == 0)
    distances = np.empty(data.n)
    search.inertia(labels, distances)
    if data.weights is not None:
        distances[data.weights == 0] = 0

    # Each distinct row is either taken or the last of its cluster, so k of them settle it. Rows
    # on their centre would only ever be the last.
    depth = 2 * len(empty) + 8
    while True:
        cutoff = np.partition(distances, -depth)[-depth] if depth < data.n else 0.0
        far = np.flatnonzero(distances >= cutoff if cutoff else distances)
        far = far[np.argsort(-distances[far], kind="stable")]
        numbers = np.empty(len(far), np.int32)
        found = number_distinct(search.rows, far, min(k, len(far)), numbers)
        far, numbers = far[numbers >= 0], numbers[numbers >= 0]
        firsts = np.empty(found, np.intp)
        firsts[numbers[::-1]] = far[::-1]
        left = counts.copy()
        taken: list[int] = []
        for number, copies in enumerate(np.bincount(numbers, minlength=found).tolist()):
            if len(taken) < len(empty) and left[source := labels[firsts[number]]] > copies:
                left[source] -= copies
                taken.append(number)
        if len(taken) == len(empty) or not cutoff:
            break
        depth = 8 * max(depth, len(far))
    if not taken:
        return 0.0

    filled = empty[: len(taken)]
    targets = labels[firsts]
    targets[taken] = filled
    moved = labels.copy()
    moved[far] = targets[numbers]
    rows = data.take(firsts[taken])
    with np.errstate(over="ignore"):
        shift = float(np.square(rows.astype(np.float64) - centers[filled]).sum())
    centers[filled] = rows
    sums.follow(moved if order is None else moved[order], order)
    return shift
