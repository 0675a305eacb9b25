"""Many centres, in time that grows as the root of their number.

A small k-means cuts the rows into cells, and each cell gets a share of the centres. In a step, a
row then sees only the centres of its few nearest cells. It counts a little for the runners-up too,
which smooths the means of few rows, and so suits rows that have not been seen.
"""

import math
from typing import NamedTuple

import numpy as np

from .._data.memory import Data
from .._kernels.search.cell_search import LIST_LENGTH, CellSearch
from .._kernels.update.soft_means import SoftMeans
from .._ops.dispatch import search_bits
from .._ops.distinct import count_distinct, first_distinct
from .._ops.passes import add_by_label, nearest, nearest_lists, weigh_labels
from .._refine.lloyd import Lloyd, Watch
from .._seeding.kmeans_plusplus import plusplus
from .._util.types import Array
from .cell_moves import Survey, even_out, reach_missed_groups
from .cell_seeding import seed_cells
from .coreset import plain_sample

CELLS_PER_ROOT, MAX_CELLS = 1.25, 65_535  # times the root of k
ROWS_PER_CELL, CELL_STEPS = 48, 4  # of the fit that makes the cells
SETTLING_STEPS = 2  # at the end, in which no centre is moved to even out the clusters


class Schedule(NamedTuple):
    probes: list[int]  # for each step, the cells that a row sees
    softness: float  # as in `SoftMeans.move`
    # Cells share the centres in proportion to cost ** this x weight ** (1 - this). A higher power
    # lowers the cost, and a lower one evens out the clusters.
    cost_power: float
    evens_out: bool = False
    stride: float = 1.0  # over 1, it makes up for steps that are not taken


def count_cells(k: int) -> int:
    return min(round(CELLS_PER_ROOT * math.sqrt(k)), MAX_CELLS)


def train_in_cells(data: Data, k: int, schedule: Schedule, seed: int, watch: Watch) -> Array | None:
    """Returns None if there are fewer than k distinct rows, or if the inertia overflows."""
    middles = _middles(data, count_cells(k), seed)
    n_cells = len(middles)
    length = min(max(schedule.probes), n_cells)
    found = nearest(data, middles) if length == 1 else nearest_lists(data, middles, length, True)
    cells, squares = (values.reshape(data.n, length) for values in found)
    homes, least = np.ascontiguousarray(cells[:, 0]), np.ascontiguousarray(squares[:, 0])
    groupings = [_grouped(column, n_cells) for column in cells.T]
    costs, power = add_by_label(data, homes, least, n_cells), schedule.cost_power
    if not math.isfinite(float(costs.sum()) * data.weight_unit):
        return None
    claims = costs**power * weigh_labels(data, homes, n_cells) ** (1 - power)
    del found, cells, squares, least
    order, starts = groupings[0]
    if not (seeds := seed_cells(data, np.split(order, starts[1:-1]), claims, k, seed)):
        return None
    firsts, start = np.cumsum([0, *map(len, seeds)], dtype=np.intp), np.concatenate(seeds)
    del seeds

    centers, bits = start.copy(), search_bits(data.n, k, data.d)
    labels, distances = np.zeros((data.n, LIST_LENGTH), "i4"), np.empty((data.n, LIST_LENGTH), "f4")
    means = SoftMeans(data.rows(), centers, labels, distances)
    for step, n_probes in enumerate(schedule.probes, 1):
        search = CellSearch(data.rows(), middles, centers, firsts, labels, distances, bits)
        distances.fill(np.inf)
        for grouping in groupings[:n_probes]:
            search.offer(*grouping)
        steps_left = len(schedule.probes) - step
        if steps_left or watch:
            survey = Survey.of(data, k, labels, distances, search.scale**-2)
        means.move(schedule.softness, schedule.stride)
        if (watch and watch(step, float(survey.costs.sum()) * data.weight_unit)) or not steps_left:
            break
        evens_out = schedule.evens_out and steps_left >= SETTLING_STEPS
        busy = even_out(data, centers, firsts, survey) if evens_out else np.empty(0)
        firsts = reach_missed_groups(data, centers, firsts, homes, survey, busy)
    if count_distinct(Data(centers), k) < k:  # several may end on one heavy or far row
        return first_distinct(Data(np.concatenate([centers, start])), k)
    return centers


def _middles(data: Data, n_cells: int, seed: int) -> Array:
    size = ROWS_PER_CELL * n_cells
    sample = plain_sample(data, n_cells, size, seed)[0] if 2 * size < data.n else data
    return Lloyd(sample, n_cells).run(plusplus(sample, n_cells, seed, 1)[0], CELL_STEPS, 0).centers


def _grouped(cells: Array, n_cells: int) -> tuple[Array, Array]:
    """The rows in order of their cells, and where each cell starts among them."""
    order = cells.astype(np.uint16).argsort(kind="stable").astype(np.int32)  # a radix sort
    return order, np.concatenate([[0], np.bincount(cells, minlength=n_cells).cumsum()])
