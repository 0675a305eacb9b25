"""k-medoids: a start from k-means, and then swaps that lower the sum of distances.

Trying every row as a medoid takes time in proportion to the rows squared. So unless that is cheap,
or the best effort is wanted, each sweep tries the most central rows of each cluster, and some drawn
at random.
"""

import dataclasses
import math

import numpy as np

from .._data.memory import Data
from .._data.metrics import EUCLIDEAN
from .._kernels.pairwise.fasterpam import SWAP_BATCH, FasterPAM
from .._kernels.search.tables import DistanceTable, MatrixTable, SearchTable
from .._ops.center_groups import group_order
from .._ops.completing import like
from .._ops.dispatch import convert_once, make_cost_search, make_search, make_table
from .._ops.passes import label, means_of
from .._refine.lloyd import BETTER, Watch
from .._seeding.forgy import forgy_indices
from .._util.options import fixed_generator, later_seed
from .._util.types import Array
from .efforts import fit
from .plan import Conditions, Plan

MAX_PRUNED_COLUMNS = 10  # with more, the triangle inequality seldom rules out a cell
CELL_ROWS, MAX_CELLS, UNPRUNED_CELL_ROWS = 40, 4000, 240
NEAR_CELLS = 16  # so many in a row lie close together
NEIGHBOURING_CLUSTERS = 8  # about how many a batch of candidates meets, where cells are pruned
# A sweep tries as many candidates as take about this many operations, within these numbers of them
# for each cluster. A fast fit takes the second share of that.
SWEEP_WORK, MIN_CANDIDATES, FAST_SHARE = 4e8, 4, 0.25
FUNCTION_WORK = 2000  # what a call of the user's metric counts as
CENTRAL_SHARE = 0.75  # of the candidates
MIN_FALL, FAST_SWEEPS = 1e-3, 2  # a sweep that gains less is the last


@dataclasses.dataclass
class Medoids:
    indices: Array  # -1 for a fixed centre that is not a row
    cost: float
    n_sweeps: int
    converged: bool


def fit_medoids(data: Data, k: int, plan: Plan, fixed: Array | None, seed: int) -> Medoids:
    """`fixed` are centres as the data reads them, or row numbers for a matrix of distances."""
    search, best = _Swaps(data, k, fixed), None
    n_runs = plan.n_init if isinstance(plan.init, str) else 1
    for run in range(n_runs):
        if plan.progress:
            plan.progress.begin_start(run, n_runs)
        own_seed = later_seed(seed, run)
        start = _start(data, k, plan, fixed, own_seed)
        found = search.run(start, plan, own_seed, plan.watch("swaps", True))
        best = found if best is None or found.cost < best.cost * BETTER else best
        if plan.stopped:
            break
    assert best
    return best


def _has_coordinates(data: Data) -> bool:
    return not (data.metric.function or data.metric.name == "precomputed")


def _as_euclidean(data: Data) -> Data:
    metric = EUCLIDEAN if data.metric.name == "manhattan" else data.metric
    return data.read_by(dataclasses.replace(metric, coding=None, reports_distances=False))


def _start(data: Data, k: int, plan: Plan, fixed: Array | None, seed: int) -> Array:
    """Row numbers for the medoids that are not fixed. They are distinct."""
    count = k - (0 if fixed is None else len(fixed))
    if not count:
        rows = np.empty(0, np.intp)
    elif not isinstance(plan.init, str):
        rows = plan.init
    elif plan.init == "random":
        rows = forgy_indices(data, count, seed)
    elif plan.init == "auto" and _has_coordinates(data):
        means = Plan(
            "auto", 1, 300, 1e-4, "fast", conditions=None if fixed is None else Conditions(fixed)
        )
        plain = _as_euclidean(data)
        plain.scaling = None  # so that the centres stay as the rows are read
        result = fit(plain, k, means, seed).result
        rows = _central_rows(plain, result.centers, result.labels, 1)
        rows = rows[result.labels[rows] >= k - count]
    else:
        rows = _plusplus(data, count, fixed, seed)
    rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
    spare = np.concatenate([data.present_rows()[:k], np.arange(k)])
    spare = spare[np.sort(np.unique(spare, return_index=True)[1])]
    return np.concatenate([rows, spare[~np.isin(spare, rows)]])[:count]


def _plusplus(data: Data, count: int, fixed: Array | None, seed: int) -> Array:
    """Each row is drawn in proportion to its weight times its distance, not squared."""
    rng, point = np.random.default_rng(seed), np.zeros((1, data.d), data.dtype)
    table, column, least = make_table(data, point), np.empty(data.n), np.full(data.n, np.inf)
    weights, rows = data.weights_of(np.arange(data.n)), []

    def approach() -> None:
        table.write(column)
        _check(data, table, float(column.max()))
        np.minimum(least, column, out=least)

    for center in () if fixed is None else fixed:
        if isinstance(table, MatrixTable):
            table.place(center[None])
        else:
            point[0] = center
        approach()
    while len(rows) < count and least.any(where=weights > 0):
        totals = (weights * least if np.isfinite(least[0]) else weights).cumsum()
        rows.append(min(totals.searchsorted(rng.random() * totals[-1], "right"), data.n - 1))
        table.place(np.array(rows[-1:]))
        approach()
    return np.array(rows, np.intp)


def _check(data: Data, table: DistanceTable, total: float) -> None:
    if isinstance(table, SearchTable):
        data.check(table.search, total)


def _central_rows(data: Data, centers: Array, labels: Array, count: int) -> Array:
    """The `count` rows of each cluster that are nearest its centre, cluster by cluster."""
    search, distances = make_search(data, centers), np.empty(data.n)
    search.reload()
    search.inertia(labels, distances)
    return _least_in_each(data, labels, distances, count)


def _least_in_each(data: Data, labels: Array, distances: Array, count: int) -> Array:
    rows = data.present_rows()
    k = int(labels.max()) + 1
    if len(rows) > 8 * count * k:  # a look at a few rows spares sorting most of them
        some = _ranked(labels, distances, rows[:: len(rows) // (4 * count * k)], count)
        limits, is_full = np.zeros(k), np.bincount(labels[some], minlength=k) == count
        limits[labels[some]] = distances[some]
        rows = rows[distances[rows] <= np.where(is_full, limits, np.inf)[labels[rows]]]
    return _ranked(labels, distances, rows, count)


def _ranked(labels: Array, distances: Array, rows: Array, count: int) -> Array:
    rows = rows[np.lexsort((distances[rows], labels[rows]))]
    ordered = labels[rows]
    return rows[np.arange(len(rows)) - ordered.searchsorted(ordered) < count]


class _Swaps:
    """The rows in cells, which several starts share."""

    def __init__(self, data: Data, k: int, fixed: Array | None) -> None:
        self.k, self.fixed, self.n_fixed = k, fixed, 0 if fixed is None else len(fixed)
        metric, n = data.metric, data.n
        self.unit = {"cosine": 0.5}.get(metric.name, math.sqrt(metric.unit)) * data.weight_unit
        is_metric = metric.name in ("euclidean", "haversine", "manhattan")
        prunes = is_metric and data.d <= MAX_PRUNED_COLUMNS and k > 2 and n > 8 * CELL_ROWS
        pair_work = FUNCTION_WORK if metric.function else 16
        if _has_coordinates(data):
            pair_work += 8 * data.probe_nonzeros() if data.is_sparse else data.d
        self.candidate_work = n * pair_work
        if prunes:
            self.order, self.starts, self.radii = _cells(data)
            self.candidate_work *= min(NEIGHBOURING_CLUSTERS / k, 1) + len(self.radii) / n
            data = like(data, data.take(self.order))
            data.weights = None if data.weights is None else data.weights[self.order]
            data.metric = dataclasses.replace(metric, normalize=False)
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
        work = SWEEP_WORK * (FAST_SHARE if plan.effort == "fast" else 1)
        count = max(int(work / self.candidate_work), MIN_CANDIDATES * self.k)
        max_sweeps = min(plan.max_iter, FAST_SWEEPS) if plan.effort == "fast" else plan.max_iter
        n_sweeps, converged = 0, self.n_fixed == self.k
        stopped = watch and watch(0, pam.cost * self.unit)
        while n_sweeps < max_sweeps and not (converged or stopped):
            before, tries_all = pam.cost, 2 * count >= len(present)
            n_swaps = pam.sweep(present if tries_all else self._candidates(pam, count, rng))
            for table in tables:
                _check(data, table, pam.cost)
            n_sweeps += 1
            stopped = watch and watch(n_sweeps, pam.cost * self.unit)
            converged = before - pam.cost <= MIN_FALL * before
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
        order = np.arange(data.n, dtype=np.int32)
        pam = FasterPAM(tables[0], tables[1], indices, self.n_fixed, order, self.starts, self.radii)
        _check(data, tables[0], pam.cost)
        return pam, tables

    def _candidates(self, pam: FasterPAM, count: int, rng: np.random.Generator) -> Array:
        data = self.data
        labels, distances = np.empty(data.n, np.int32), np.empty(data.n)
        pam.describe(labels, distances)
        each = max(int(CENTRAL_SHARE * count) // self.k, 1)
        if _has_coordinates(data):
            plain = _as_euclidean(data)
            central = _central_rows(plain, means_of(plain, labels, self.k)[0], labels, each)
        else:
            central = _least_in_each(data, labels, distances, each)
        totals = (distances if data.weights is None else distances * data.weights).cumsum()
        drawn = totals.searchsorted(rng.random(count - len(central)) * totals[-1], "right")
        rows = np.union1d(central, drawn[drawn < data.n])
        firsts = np.full(self.k, data.n)  # the cells' order keeps neighbours together
        np.minimum.at(firsts, labels[rows], rows)
        return rows[firsts[labels[rows]].argsort(kind="stable")]


def _cells(data: Data) -> tuple[Array, Array, Array]:
    """The rows in order of their cells, where each cell starts, and the cells' radii."""
    count = min(data.n // CELL_ROWS, MAX_CELLS)
    pivots = data.take(fixed_generator().choice(data.n, count, replace=False))
    pivots = pivots[group_order(pivots, NEAR_CELLS)]
    labels, distances = label(_as_euclidean(data), pivots), np.empty(data.n)
    search = make_cost_search(data, pivots)
    search.reload()
    data.check(search, search.inertia(labels, distances))
    order = (2 * labels + (distances > 0)).astype(np.uint16).argsort(kind="stable")
    starts = np.append(np.flatnonzero(np.diff(labels[order], prepend=-1)), data.n)
    radii = data.metric.report(np.maximum.reduceat(distances[order], starts[:-1]))
    return order, starts, radii / math.sqrt(data.metric.unit)
