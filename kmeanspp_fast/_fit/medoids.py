"""k-medoids: a start from k-means, and then swaps that lower the sum of distances.

Trying every row as a medoid takes time in proportion to the rows squared. So unless that is cheap,
or the best effort is wanted, each sweep tries the most central rows of each cluster, and some drawn
at random.
"""

import dataclasses
import math

import numpy as np

from .._data.limits import total_weight
from .._data.memory import Data
from .._data.metrics import EUCLIDEAN
from .._kernels.pairwise.fasterpam import SWAP_BATCH, FasterPAM
from .._kernels.search.tables import DistanceTable, MatrixTable, SearchTable
from .._ops.center_groups import group_order
from .._ops.completing import like
from .._ops.dispatch import convert_once, make_cost_search, make_search, make_table
from .._ops.draws import even_indices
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
# A sweep tries as many candidates as take about SWEEP_WORK operations, within these numbers for
# each cluster, and never under the last. It tries all rows if that takes under FULL_SWEEP_WORK.
SWEEP_WORK, MIN_CANDIDATES, MAX_CANDIDATES, MIN_ALL_CANDIDATES = 4e8, 4, 12, 128
FULL_SWEEP_WORK = 2e7
# If even the fewest candidates would take longer, swaps are judged on a sample of the rows.
MAX_SWEEP_WORK, SAMPLED_ROWS_PER_CENTER, MIN_SAMPLED_ROWS = 1.2e9, 100, 10_000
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


def fit_medoids(data: Data, k: int, plan: Plan, fixed: Array | None, seed: int) -> Medoids:
    """`fixed` are centres as the data reads them, or row numbers for a matrix of distances."""
    n_runs, best = plan.n_init if isinstance(plan.init, str) else 1, None
    work = _fewest_candidates(k) * _candidate_work(data, k)
    size = max(SAMPLED_ROWS_PER_CENTER * k, MIN_SAMPLED_ROWS)
    if _prunes(data, k):  # which makes up for more rows
        size = max(size, int(data.n * MAX_SWEEP_WORK / work))
    is_sampled = work > MAX_SWEEP_WORK and 2 * size < data.n and plan.effort != "best"
    swaps = None if is_sampled else _Swaps(data, k, fixed)
    for run in range(n_runs):
        if plan.progress:
            plan.progress.begin_start(run, n_runs)
        own_seed = later_seed(seed, run)
        start, likely = _start(data, k, plan, fixed, own_seed)
        if swaps:
            found = swaps.run(start, plan, own_seed, plan.watch("swaps", True))
        else:
            # Every start is judged on the same rows, so that their costs compare.
            sample = even_indices(data, size, np.random.default_rng(seed))
            found = _swap_in_sample(data, k, plan, fixed, own_seed, start, likely, sample)
        best = found if best is None or found.cost < best.cost * BETTER else best
        if plan.stopped:
            break
    assert best
    return best


def _swap_in_sample(
    data: Data,
    k: int,
    plan: Plan,
    fixed: Array | None,
    seed: int,
    start: Array,
    likely: Array,
    sample: Array,
) -> Medoids:
    """The `start` and the `likely` candidates join the sample, with next to no weight."""
    rows, is_matrix = np.concatenate([start, likely, sample]), data.metric.name == "precomputed"
    first = 0
    if is_matrix and fixed is not None:
        rows, fixed, first = np.concatenate([fixed, rows]), np.arange(len(fixed)), len(fixed)
    part = data.subset(rows, np.where(np.arange(len(rows)) < len(rows) - len(sample), 1e-9, 1))
    if not (is_matrix or data.is_sparse):  # a copy stays in the cache from sweep to sweep
        part = like(part, part.take())
    part.weight_unit = data.weight_unit * total_weight(data) / len(sample)
    places = first + np.arange(len(start))
    found = _Swaps(part, k, fixed).run(places, plan, seed, plan.watch("sample", True))
    found.indices = np.where(found.indices < 0, -1, rows[found.indices])
    return found


def _prunes(data: Data, k: int) -> bool:
    is_metric = data.metric.name in ("euclidean", "haversine", "manhattan")
    return is_metric and data.d <= MAX_PRUNED_COLUMNS and k > 2 and data.n > 8 * CELL_ROWS


def _candidate_work(data: Data, k: int) -> float:
    """About the operations that it takes to price one candidate."""
    pair_work: float = FUNCTION_WORK if data.metric.function else 16
    if _has_coordinates(data):
        pair_work += 8 * data.probe_nonzeros() if data.is_sparse else data.d
    if not _prunes(data, k):
        return data.n * pair_work
    return (data.n * min(NEIGHBOURING_CLUSTERS / k, 1) + _count_cells(data)) * pair_work


def _fewest_candidates(k: int) -> int:
    return max(MIN_CANDIDATES * k, MIN_ALL_CANDIDATES)


def _count_cells(data: Data) -> int:
    return min(data.n // CELL_ROWS, MAX_CELLS)


def _has_coordinates(data: Data) -> bool:
    return not (data.metric.function or data.metric.name == "precomputed")


def _as_euclidean(data: Data) -> Data:
    metric = EUCLIDEAN if data.metric.name == "manhattan" else data.metric
    return data.read_by(dataclasses.replace(metric, coding=None, reports_distances=False))


def _start(data: Data, k: int, plan: Plan, fixed: Array | None, seed: int) -> tuple[Array, Array]:
    """Distinct row numbers for the medoids that are not fixed, and other rows that are central."""
    count, likely = k - (0 if fixed is None else len(fixed)), np.empty(0, np.intp)
    if not count:
        rows = np.empty(0, np.intp)
    elif not isinstance(plan.init, str):
        rows = plan.init[data.weights_of(plan.init) > 0]
    elif plan.init == "random":
        rows = forgy_indices(data, count, seed)
    elif plan.init == "auto" and _has_coordinates(data):
        means = Plan(
            "auto", 1, 300, 1e-4, "fast", conditions=None if fixed is None else Conditions(fixed)
        )
        plain = _as_euclidean(data)
        plain.scaling = None  # so that the centres stay as the rows are read
        result = fit(plain, k, means, seed).result
        likely = _central_rows(plain, result.centers, result.labels, _fewest_candidates(k) // k)
        labels, firsts = np.unique(result.labels[likely], return_index=True)
        rows = likely[firsts[labels >= k - count]]
    else:
        rows = _plusplus(data, count, fixed, seed)
    rows = rows[np.sort(np.unique(rows, return_index=True)[1])]
    spare = np.concatenate([data.present_rows()[:k], np.arange(k)])
    spare = spare[np.sort(np.unique(spare, return_index=True)[1])]
    return np.concatenate([rows, spare[~np.isin(spare, rows)]])[:count], likely


def _plusplus(data: Data, count: int, fixed: Array | None, seed: int) -> Array:
    """Each row is drawn in proportion to its weight times its distance, not squared."""
    rng, point = np.random.default_rng(seed), np.zeros((1, data.d), data.dtype)
    table, column, least = make_table(data, point), np.empty(data.n), np.full(data.n, np.inf)
    weights = data.weights_of(np.arange(data.n))
    rows: list[int] = []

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
        rows.append(min(int(totals.searchsorted(rng.random() * totals[-1], "right")), data.n - 1))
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
    rows = rows[distances[rows].argsort()]
    own = labels[rows]
    sizes = np.bincount(own)
    rows = rows[own.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")]
    ranks: Array = np.arange(len(rows)) - (sizes.cumsum() - sizes).repeat(sizes)
    return rows[ranks < count]


class _Swaps:
    """The rows in cells, which several starts share."""

    def __init__(self, data: Data, k: int, fixed: Array | None) -> None:
        self.k, self.fixed, self.n_fixed = k, fixed, 0 if fixed is None else len(fixed)
        metric, n = data.metric, data.n
        self.unit = {"cosine": 0.5}.get(metric.name, math.sqrt(metric.unit)) * data.weight_unit
        self.candidate_work = _candidate_work(data, k)
        if _prunes(data, k):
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
        count = max(count, _fewest_candidates(self.k), int(FULL_SWEEP_WORK / self.candidate_work))
        max_sweeps = min(plan.max_iter, FAST_SWEEPS) if plan.effort == "fast" else plan.max_iter
        n_sweeps, n_idle, converged = 0, 0, self.n_fixed == self.k
        patience = min(-(-PATIENT_CANDIDATES // count), MAX_PATIENCE)
        stopped = watch and watch(0, pam.cost * self.unit)
        while n_sweeps < max_sweeps and not (converged or stopped):
            before, tries_all = pam.cost, 2 * count >= len(present)
            depth = DEEPER**n_idle
            n_swaps = pam.sweep(present if tries_all else self._candidates(pam, count, depth, rng))
            for table in tables:
                _check(data, table, pam.cost)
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
        _check(data, tables[0], pam.cost)
        return pam, tables

    def _candidates(
        self, pam: FasterPAM, count: int, depth: int, rng: np.random.Generator
    ) -> Array:
        """The central ones are drawn from `depth` times as many."""
        data = self.data
        labels, distances = np.empty(data.n, np.int32), np.empty(data.n)
        pam.describe(labels, distances)
        each = max(int(CENTRAL_SHARE * count) // self.k, 1) * depth
        if _has_coordinates(data):
            plain = _as_euclidean(data)
            central = _central_rows(plain, means_of(plain, labels, self.k)[0], labels, each)
        else:
            central = _least_in_each(data, labels, distances, each)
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
    labels, distances = label(_as_euclidean(data), pivots), np.empty(data.n)
    search = make_cost_search(data, pivots)
    search.reload()
    data.check(search, search.inertia(labels, distances))
    order = (2 * labels + (distances > 0)).astype(np.uint16).argsort(kind="stable")
    starts = np.append(np.flatnonzero(np.diff(labels[order], prepend=-1)), data.n)
    radii = data.metric.report(np.maximum.reduceat(distances[order], starts[:-1]))
    return order, starts, radii / math.sqrt(data.metric.unit)
