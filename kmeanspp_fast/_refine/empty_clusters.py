"""Giving rows to clusters that have lost all theirs."""

from collections.abc import Iterable

import numpy as np

from .._data.memory import Data
from .._kernels.data.distinct import TopRows
from .._kernels.lloyd.strategy import Strategy
from .._kernels.update.center_update import CenterUpdate
from .._util.types import Array


def farthest_rows(data: Data, distances: Array, k: int) -> TopRows:
    """The k distinct rows that lie farthest from their centres, leaving out any that lie on one.

    Only k can be needed: each one either fills an empty cluster, or is skipped as the last distinct
    row of its own cluster. This sets the distances of rows without weight to zero.
    """
    if data.weights is not None:
        distances[data.weights == 0] = 0
    return TopRows(data.rows(), distances, k)


def choose_relocations(
    sums: CenterUpdate, k: int, farthest: Iterable[tuple[int, int]]
) -> tuple[list[int], Array]:
    """Decide which of the farthest rows move, from each one's label and number of copies.

    Returns their places in `farthest`, and the empty cluster that each one fills. A cluster's last
    distinct row never moves.
    """
    counts = np.empty(k, np.intp)
    sums.sizes(counts)
    counts[: sums.n_fixed] = np.iinfo(np.intp).max  # a fixed centre may lose all its rows
    empty = np.flatnonzero(counts == 0)
    taken: list[int] = []
    for place, (label, copies) in enumerate(farthest):
        if len(taken) < len(empty) and counts[label] > copies:
            counts[label] -= copies
            taken.append(place)
    return taken, empty[: len(taken)]


def replace_centers(centers: Array, filled: Array, rows: Array) -> float:
    """Put the `filled` centres on these rows, and return their total squared shift."""
    with np.errstate(over="ignore"):
        shift = float(np.square(rows.astype(np.float64) - centers[filled]).sum())
    centers[filled] = rows
    return shift


def relocate_empty(data: Data, strategy: Strategy, sums: CenterUpdate) -> float:
    """Move the farthest rows, each with its copies, to the empty clusters in index order.

    This changes the centres and the sums but not the strategy's labels. Returns the centres' total
    squared shift.
    """
    search, labels, order = strategy.search, strategy.row_labels(), strategy.order
    distances = np.empty(data.n)
    search.inertia(labels, distances)
    farthest = farthest_rows(data, distances, len(search.center_array))
    found = farthest.found()
    taken, filled = choose_relocations(
        sums, len(search.center_array), [(labels[row], copies) for row, copies in found]
    )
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
