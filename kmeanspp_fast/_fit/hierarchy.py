"""Many centres, in time that grows as the root of their number.

A small k-means cuts the rows into cells, and each cell gets a share of the centres. In a step, a
row then sees only the centres of its few nearest cells. It counts a little for the runners-up too,
which smooths the means of few rows, and so suits rows that have not been seen.
"""

import math
from typing import NamedTuple

import numpy as np

from .._data.centers import centers_for
from .._data.memory import Data
from .._kernels.search.cell_search import LIST_LENGTH, CellSearch
from .._kernels.update.soft_means import SoftMeans
from .._ops.dispatch import search_bits
from .._ops.passes import add_by_label, nearest_lists, weigh_labels
from .._refine.lloyd import Lloyd, Watch
from .._seeding.kmeans_plusplus import plusplus
from .._util.types import Array
from .cell_seeding import seed_cells
from .coreset import plain_sample

CELLS_PER_ROOT, MAX_CELLS = 1.25, 65_535  # times the root of k
ROWS_PER_CELL, CELL_STEPS = 48, 4  # of the fit that makes the cells
# A centre moves to split a cluster of this many times its weight, unless that would cost more than
# this share of that cluster's inertia. The last few steps let the centres settle.
UNEVEN_RATIO, MAX_LOSS_SHARE, SETTLING_STEPS = 4, 0.5, 2
SPLIT_SHARE = 0.1  # the new centre starts this share of the way from the old to one of its rows


class Schedule(NamedTuple):
    probes: list[int]  # for each step, the cells that a row sees
    softness: float  # as in `SoftMeans.move`
    # Cells share the centres in proportion to cost ** this x weight ** (1 - this). A higher power
    # lowers the cost, and a lower one evens out the clusters.
    cost_power: float
    evens_out: bool


def count_cells(k: int) -> int:
    return min(round(CELLS_PER_ROOT * math.sqrt(k)), MAX_CELLS)


def train_in_cells(data: Data, k: int, schedule: Schedule, seed: int, watch: Watch) -> Array | None:
    """Returns None if there are fewer than k distinct rows, or if the inertia overflows."""
    middles = _middles(data, count_cells(k), seed)
    n_cells = len(middles)
    cells, distances = nearest_lists(data, middles, min(max(schedule.probes), n_cells), True)
    homes, distances = cells[:, 0].copy(), distances[:, 0].copy()
    groupings = [_grouped(column, n_cells) for column in cells.T]
    costs, power = add_by_label(data, homes, distances, n_cells), schedule.cost_power
    if not math.isfinite(float(costs.sum()) * data.weight_unit):
        return None
    claims = costs**power * weigh_labels(data, homes, n_cells) ** (1 - power)
    del cells, homes, distances
    order, starts = groupings[0]
    if not (seeds := seed_cells(data, np.split(order, starts[1:-1]), claims, k, seed)):
        return None
    firsts, centers = np.cumsum([0, *map(len, seeds)], dtype=np.intp), np.concatenate(seeds)
    del seeds

    labels, distances = np.zeros((data.n, LIST_LENGTH), "i4"), np.empty((data.n, LIST_LENGTH), "f4")
    rows, bits = data.rows(), search_bits(data.n, k, data.d)
    search = CellSearch(rows, middles, centers, firsts, labels, distances, bits)
    means = SoftMeans(rows, centers, labels, distances)
    for step, n_probes in enumerate(schedule.probes, 1):
        distances.fill(np.inf)
        for grouping in groupings[:n_probes]:
            search.offer(*grouping)
        inertia = _inertia(data, distances[:, 0]) / search.scale / search.scale if watch else 0
        evens_out = schedule.evens_out and step <= len(schedule.probes) - SETTLING_STEPS
        moves = (
            _moves_to_even_out(data, firsts, labels[:, 0].copy(), distances) if evens_out else None
        )
        means.move(schedule.softness)
        if watch and watch(step, inertia):
            break
        if moves:
            _split(data, centers, *moves)
    return centers


def _middles(data: Data, n_cells: int, seed: int) -> Array:
    size = ROWS_PER_CELL * n_cells
    sample = plain_sample(data, n_cells, size, seed)[0] if 2 * size < data.n else data
    return Lloyd(sample, n_cells).run(plusplus(sample, n_cells, seed, 1)[0], CELL_STEPS, 0).centers


def _grouped(cells: Array, n_cells: int) -> tuple[Array, Array]:
    """The rows in order of their cells, and where each cell starts among them."""
    order = cells.astype(np.uint16).argsort(kind="stable").astype(np.int32)  # a radix sort
    return order, np.concatenate([[0], np.bincount(cells, minlength=n_cells).cumsum()])


def _inertia(data: Data, distances: Array) -> float:
    costs = distances if data.weights is None else distances * data.weights
    return float(costs.sum(dtype=np.float64)) * data.weight_unit


def _moves_to_even_out(
    data: Data, firsts: Array, labels: Array, distances: Array
) -> tuple[Array, Array, Array]:
    """Light centres, the heavy ones of the same cells that they should split, and a row of each."""
    k, cells = int(firsts[-1]), np.arange(len(firsts) - 1).repeat(np.diff(firsts))
    weights = weigh_labels(data, labels, k)
    with np.errstate(invalid="ignore"):  # where a row has no second centre
        costs = add_by_label(data, labels, distances[:, 0].astype(np.float64), k)
        losses = add_by_label(data, labels, distances[:, 1].astype(np.float64), k) - costs
    light = np.lexsort((weights, cells))
    heavy = light[firsts[cells] + firsts[cells + 1] - 1 - np.arange(k)]
    pays = UNEVEN_RATIO * weights[light] < weights[heavy]
    pays &= losses[light] < MAX_LOSS_SHARE * costs[heavy]
    some_row, present = np.zeros(k, np.intp), data.present_rows()
    some_row[labels[present]] = present
    return light[pays], heavy[pays], some_row[heavy[pays]]


def _split(data: Data, centers: Array, light: Array, heavy: Array, rows: Array) -> None:
    if len(rows):
        middles = centers[heavy].astype(np.float64)
        moved = (middles + SPLIT_SHARE * (data.take(rows) - middles)).astype(centers.dtype)
        centers[light] = centers_for(data.metric, moved, "centers")
