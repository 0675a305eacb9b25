"""Offering rows to FasterPAM as medoids.

Trying every row takes time in proportion to the rows squared. So unless that is cheap, or the best
effort is wanted, each sweep tries the most central rows of each cluster, and some drawn at random.
"""

import dataclasses
import math

import numpy as np

from .._data.memory import Data
from .._data.metrics import EUCLIDEAN
from .._kernels.pairwise.fasterpam import SWAP_BATCH, FasterPAM
from .._kernels.search.tables import DistanceTable, MatrixTable
from .._ops.center_groups import group_order
from .._ops.completing import like
from .._ops.dispatch import convert_once, make_cost_search, make_table
from .._ops.passes import check_table, distances_at, label, means_of
from .._refine.lloyd import Watch
from .._util.options import fixed_generator, later_seed
from .._util.types import Array
from .plan import Plan

MAX_PRUNED_COLUMNS = 10  # with more, the triangle inequality seldom rules out a cell
CELL_ROWS, MAX_CELLS, UNPRUNED_CELL_ROWS = 40, 4000, 240
NEAR_CELLS = 16  # so many in a row lie close together
NEIGHBOURING_CLUSTERS = 8  # about how many a batch of candidates meets, where cells are pruned
# A sweep tries as many candidates as take about SWEEP_WORK operations, within these numbers for
# each cluster, and never under the last. It tries all rows if that takes under FULL_SWEEP_WORK.
SWEEP_WORK, MIN_CANDIDATES, MAX_CANDIDATES, MIN_ALL_CANDIDATES = 4e8, 4, 12, 128
FULL_SWEEP_WORK = 2e7
FUNCTION_WORK = 2000  # what a call of the user's metric counts as
CENTRAL_SHARE = 0.75  # of the candidates
# A sweep that gains under MIN_FALL is idle. The fit ends when idle sweeps in a row have tried about
# PATIENT_CANDIDATES, and each of them reaches DEEPER times as far from the clusters' middles.
MIN_FALL, PATIENT_CANDIDATES, MAX_PATIENCE, DEEPER = 1e-3, 400, 3, 3
FAST_SWEEPS = 2


@dataclasses.dataclass
class Medoids:
    indices: Array  # -1 for a fixed centre that is not a row
    cost: float
    n_sweeps: int
    converged: bool


def is_pruned(data: Data, k: int) -> bool:
    is_metric = data.metric.name in ("euclidean", "haversine", "manhattan")
    return is_metric and data.d <= MAX_PRUNED_COLUMNS and k > 2 and data.n > 8 * CELL_ROWS


def candidate_work_of(data: Data, k: int) -> float:
    """About the operations that it takes to price one candidate."""
    pair_work: float = FUNCTION_WORK if data.metric.function else 16
    if has_coordinates(data):
        pair_work += 8 * data.probe_nonzeros() if data.is_sparse else data.d
    if not is_pruned(data, k):
        return data.n * pair_work
    return (data.n * min(NEIGHBOURING_CLUSTERS / k, 1) + _count_cells(data)) * pair_work


def fewest_candidates(k: int) -> int:
    return max(MIN_CANDIDATES * k, MIN_ALL_CANDIDATES)


def _count_cells(data: Data) -> int:
    return min(data.n // CELL_ROWS, MAX_CELLS)


def has_coordinates(data: Data) -> bool:
    return not (data.metric.function or data.metric.name == "precomputed")


def as_euclidean(data: Data) -> Data:
    metric = EUCLIDEAN if data.metric.name == "manhattan" else data.metric
    return data.read_by(dataclasses.replace(metric, coding=None, reports_distances=False))


def central_rows(data: Data, centers: Array, labels: Array, count: int) -> Array:
    """The `count` rows of each cluster that are nearest its centre, cluster by cluster."""
    return least_in_each(data, labels, distances_at(data, centers, labels), count)


def least_in_each(data: Data, labels: Array, distances: Array, count: int) -> Array:
    rows = data.present_rows()
    k = int(labels.max()) + 1
    if len(rows) > 8 * count * k:  # a look at a few rows spares sorting most of them
        some = _ranked(labels, distances, rows[:: len(rows) // (4 * count * k)], count)
        limits, is_full = np.zeros(k), np.bincount(labels[some], minlength=k) == count
        limits[labels[some]] = distances[some]
        rows = rows[distances[rows] <= np.where(is_full, limits, np.inf)[labels[rows]]]
    return _ranked(labels, distances, rows, count)


def _ranked(labels: Array, distances: Array, rows: Array, count: int) -> Array:
    rows = rows[distances[rows].argsort()]
    own = labels[rows]
    sizes = np.bincount(own)
    rows = rows[own.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")]
    ranks: Array = np.arange(len(rows)) - (sizes.cumsum() - sizes).repeat(sizes)
    return rows[ranks < count]


class Swaps:
    """The rows in cells, which several starts share."""

    def __init__(self, data: Data, k: int, fixed: Array | None) -> None:
        self.k, self.fixed, self.n_fixed = k, fixed, 0 if fixed is None else len(fixed)
        metric, n = data.metric, data.n
        self.unit = {"cosine": 0.5}.get(metric.name, math.sqrt(metric.unit)) * data.weight_unit
        self.candidate_work = candidate_work_of(data, k)
        if is_pruned(data, k):
            self.order, self.starts, self.radii = _cells(data)
            data = like(data, data.take(self.order))
            data.weights = None if data.weights is None else data.weights[self.order]
        else:
            self.order = np.arange(n)
            self.starts = np.append(np.arange(0, n, UNPRUNED_CELL_ROWS), n)
            self.radii = np.full(len(self.starts) - 1, np.inf)
            convert_once(data)
        self.data = data

    def run(self, start: Array, plan: Plan, seed: int, watch: Watch) -> Medoids:
        data, n = self.data, self.data.n
        places = np.empty(n, np.intp)
        places[self.order] = np.arange(n)
        indices = np.concatenate([np.full(self.n_fixed, -1), places[start]])
        del places
        pam, tables = self._begin(indices)
        rng, present = np.random.default_rng(later_seed(seed, -1)), data.present_rows()
        count = min(int(SWEEP_WORK / self.candidate_work), MAX_CANDIDATES * self.k)
        count = max(count, fewest_candidates(self.k), int(FULL_SWEEP_WORK / self.candidate_work))
        max_sweeps = min(plan.max_iter, FAST_SWEEPS) if plan.effort == "fast" else plan.max_iter
        n_sweeps, n_idle, converged = 0, 0, self.n_fixed == self.k
        patience = min(-(-PATIENT_CANDIDATES // count), MAX_PATIENCE)
        stopped = watch and watch(0, pam.cost * self.unit)
        while n_sweeps < max_sweeps and not (converged or stopped):
            before, tries_all = pam.cost, 2 * count >= len(present)
            depth = DEEPER**n_idle
            n_swaps = pam.sweep(present if tries_all else self._candidates(pam, count, depth, rng))
            for table in tables:
                check_table(data, table, pam.cost)
            n_sweeps += 1
            stopped = watch and watch(n_sweeps, pam.cost * self.unit)
            n_idle = n_idle + 1 if before - pam.cost <= MIN_FALL * before else 0
            converged = n_idle > 0 and (tries_all or n_idle >= patience)
            if converged and plan.effort == "best":
                converged, count = tries_all and not n_swaps, n
        indices[self.n_fixed :] = self.order[indices[self.n_fixed :]]
        return Medoids(indices, pam.cost, n_sweeps, converged)

    def _begin(self, indices: Array) -> tuple[FasterPAM, list[DistanceTable]]:
        data = self.data
        if data.metric.name == "precomputed":
            tables: list[DistanceTable] = [
                MatrixTable(data.rows(), size) for size in (self.k, SWAP_BATCH)
            ]
            if self.fixed is not None:
                indices[: self.n_fixed] = self.fixed
            tables[0].place(indices)
        else:
            centers = data.take(indices.clip(0))
            if self.fixed is not None:
                centers[: self.n_fixed] = self.fixed
            batch = np.zeros((SWAP_BATCH, data.d), data.dtype)
            tables = [make_table(data, centers), make_table(data, batch)]
        pam = FasterPAM(tables[0], tables[1], indices, self.n_fixed, self.starts, self.radii)
        check_table(data, tables[0], pam.cost)
        return pam, tables

    def _candidates(
        self, pam: FasterPAM, count: int, depth: int, rng: np.random.Generator
    ) -> Array:
        """The central ones are drawn from `depth` times as many."""
        data = self.data
        labels, distances = np.empty(data.n, np.int32), np.empty(data.n)
        pam.describe(labels, distances)
        each = max(int(CENTRAL_SHARE * count) // self.k, 1) * depth
        if has_coordinates(data):
            plain = as_euclidean(data)
            central = central_rows(plain, means_of(plain, labels, self.k)[0], labels, each)
        else:
            central = least_in_each(data, labels, distances, each)
        if depth > 1:
            central = rng.choice(central, -(-len(central) // depth), replace=False)
        totals = (distances if data.weights is None else distances * data.weights).cumsum()
        drawn = totals.searchsorted(rng.random(count - len(central)) * totals[-1], "right")
        is_chosen = np.zeros(data.n + 1, bool)
        is_chosen[central] = is_chosen[drawn] = True
        rows = np.flatnonzero(is_chosen[:-1])
        firsts = np.full(self.k, data.n)  # the cells' order keeps neighbours together
        np.minimum.at(firsts, labels[rows], rows)
        order: Array = firsts[labels[rows]].argsort(kind="stable")
        return rows[order]


def _cells(data: Data) -> tuple[Array, Array, Array]:
    """The rows in order of their cells, where each cell starts, and the cells' radii."""
    pivots = data.take(fixed_generator().choice(data.n, _count_cells(data), replace=False))
    pivots = pivots[group_order(pivots, NEAR_CELLS)]
    labels, distances = label(as_euclidean(data), pivots), np.empty(data.n)
    search = make_cost_search(data, pivots)
    search.reload()
    data.check(search, search.inertia(labels, distances))
    order = (2 * labels + (distances > 0)).astype(np.uint16).argsort(kind="stable")
    starts = np.append(np.flatnonzero(np.diff(labels[order], prepend=-1)), data.n)
    radii = data.metric.report(np.maximum.reduceat(distances[order], starts[:-1]))
    return order, starts, radii / math.sqrt(data.metric.unit)
