"""Giving rows to clusters that have lost all theirs."""

import numpy as np

from .._data import Data
from .._kernels.distinct import TopRows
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
    farthest = TopRows(search.rows, distances, k)
    del distances
    targets: list[int] = []
    taken: list[int] = []
    for row, copies in farthest.found():
        label = labels[row]
        if len(taken) < len(empty) and counts[label] > copies:
            counts[label] -= copies
            label = empty[len(taken)]
            taken.append(row)
        targets.append(label)
    if not taken:
        return 0.0

    moved = labels.copy()
    farthest.relabel(np.array(targets, np.int32), moved)
    filled, rows = empty[: len(taken)], data.take(np.array(taken))
    with np.errstate(over="ignore"):
        shift = float(np.square(rows.astype(np.float64) - centers[filled]).sum())
    centers[filled] = rows
    search.reload()
    sums.follow(moved if order is None else moved[order], order)
    return shift
