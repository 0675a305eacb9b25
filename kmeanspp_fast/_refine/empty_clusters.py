"""Giving rows to clusters that have lost all theirs."""

from collections.abc import Iterable

import numpy as np

from .._data.memory import Data
from .._kernels.data.distinct import TopRows
from .._kernels.lloyd.strategy import Strategy
from .._kernels.update.sums import Sums
from .._util.types import Array


def farthest_rows(data: Data, distances: Array, k: int) -> TopRows:
    """Each distinct row is either taken or the last of its cluster, so k of them settle it.

    Rows on their centre would only ever be the last.
    """
    if data.weights is not None:
        distances[data.weights == 0] = 0
    return TopRows(data.rows(), distances, k)


def choose_refills(sums: Sums, farthest: Iterable[tuple[int, int]]) -> tuple[list[int], Array]:
    """Of rows given by their label and copies, those to take, and the empty cluster for each.

    A cluster's last distinct row stays.
    """
    counts = np.empty(len(sums.search.center_array), np.intp)
    sums.sizes(counts)
    empty = np.flatnonzero(counts == 0)
    taken: list[int] = []
    for place, (label, copies) in enumerate(farthest):
        if len(taken) < len(empty) and counts[label] > copies:
            counts[label] -= copies
            taken.append(place)
    return taken, empty[: len(taken)]


def replace_centers(centers: Array, filled: Array, rows: Array) -> float:
    """Returns the total squared shift."""
    with np.errstate(over="ignore"):
        shift = float(np.square(rows.astype(np.float64) - centers[filled]).sum())
    centers[filled] = rows
    return shift


def refill(data: Data, strategy: Strategy, sums: Sums) -> float:
    """Move the farthest rows, each with its copies, to the empty clusters in index order.

    This changes the centres and the sums but not the strategy's labels. Returns the centres' total
    squared shift.
    """
    search, labels, order = strategy.search, strategy.row_labels(), strategy.order
    distances = np.empty(data.n)
    search.inertia(labels, distances)
    farthest = farthest_rows(data, distances, len(search.center_array))
    found = farthest.found()
    taken, filled = choose_refills(sums, [(labels[row], copies) for row, copies in found])
    if not taken:
        return 0.0

    rows = np.array([row for row, _ in found])
    moved, targets = labels.copy(), labels[rows]
    targets[taken] = filled
    farthest.relabel(targets, moved)
    shift = replace_centers(search.center_array, filled, data.take(rows[taken]))
    search.reload()
    sums.follow(moved if order is None else moved[order])
    return shift
