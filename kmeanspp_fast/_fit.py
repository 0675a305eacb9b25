"""A whole fit: seeding and refining, from several starts, at one of three efforts."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ._data import Data
from ._importance import importance_sample
from ._measure import label_and_cost
from ._options import check_choice, check_count, check_tolerance, later_seed
from ._progress import Progress
from ._refine.breathing import breathe
from ._refine.chunked import ChunkedLloyd
from ._refine.lloyd import Lloyd, Log, Refiner, Watch
from ._refine.transfers import RowByRow
from ._result import Clustering
from ._seeding import is_array, is_random, needs_memory, seeding_method
from ._seeding.plusplus import plusplus
from ._source import Source
from ._types import Array

EFFORTS = ("fast", "standard", "best")
ALGORITHMS = ("lloyd", "hartigan", "macqueen")
# A later start must win by more than rounding, which may differ between forms of the same input.
BETTER = 1 - 1e-10

# A sample costs about k / size of the inertia, and pays only if it leaves most rows out.
FAST_ROWS_PER_CENTER, LEAST_FAST_ROWS, MOST_FAST_SHARE = 128, 2048, 0.3
FAST_STEPS, FAST_FALL = 25, 2e-3  # a step that lowers the inertia by less is the last
FAST_TRIALS, MOST_GREEDY_COLUMNS = 3, 20  # with more columns, better seeds end no better
# For sources that are read in passes, where a sample saves most of them.
SAMPLE_ROWS_PER_CENTER, LEAST_SAMPLE_ROWS, SAMPLE_BYTES, MOST_SAMPLE_SHARE = (
    1024,
    1 << 15,
    24 << 20,
    0.25,
)


class Plan(NamedTuple):
    init: Any
    n_init: int
    max_iter: int
    tol: float
    effort: str = "standard"
    algorithm: str = "lloyd"
    log: Log = None
    progress: Progress | None = None

    def watch(self, stage: str, seeds: bool = True) -> Watch:
        """Reports a run's steps, and its start as the seeding if it starts from `seeds`."""
        progress = self.progress
        if progress is None:
            return None

        def report(step: int, inertia: float) -> bool:
            if step or seeds:
                progress.report(stage if step else "seeding", step, inertia)
            return progress.stopped

        return report


class Fit(NamedTuple):
    result: Clustering
    costs: list[float]  # of each cluster, in the source's unit of weight
    n_filled: int  # clusters with weight


def make_plan(
    init: Any, n_init: Any, max_iter: Any, tol: Any, effort: Any, algorithm: Any, log: Log = None
) -> Plan:
    check_choice(effort, "effort", EFFORTS)
    check_choice(algorithm, "algorithm", ALGORITHMS)
    return Plan(
        init, check_count(n_init, "n_init"), check_count(max_iter, "max_iter"),
        check_tolerance(tol), effort, algorithm, log,
    )  # fmt: skip


def fit(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    source.progress = plan.progress
    if not isinstance(source, Data):
        return _fit_in_passes(source, k, plan, seed)
    if plan.effort == "fast" and (size := _fast_rows(k)) < MOST_FAST_SHARE * source.n:
        return _fit_to_sample(source, k, plan, seed, size)
    best = _best_start(source, source, k, plan, seed, plan.algorithm)
    if plan.effort == "best":
        best = _improve(source, best, plan, seed)
    return best


def make_refiner(source: Source, k: int, algorithm: str = "lloyd") -> Refiner:
    if not isinstance(source, Data):
        return ChunkedLloyd(source, k)
    return (
        Lloyd(source, k) if algorithm == "lloyd" else RowByRow(source, k, algorithm == "hartigan")
    )


def _outcome(refiner: Refiner, result: Clustering) -> Fit:
    return Fit(result, refiner.sums.costs(), len(result.centers) - refiner.sums.n_empty)


def _best_start(origin: Source, rows: Source, k: int, plan: Plan, seed: int, stage: str) -> Fit:
    """Seed from `origin` and refine on `rows`, as often as the plan says."""
    method, fast = seeding_method(plan.init, origin), plan.effort == "fast"
    if fast and isinstance(plan.init, str) and plan.init in ("auto", "k-means++"):
        method = _cheap_plusplus
    n_runs = plan.n_init if plan.n_init == 1 or is_random(plan.init) else 1
    start = method(origin, k, seed)
    refiner = make_refiner(rows, k, plan.algorithm)
    best: Fit | None = None
    for run in range(n_runs):
        if run:
            start = method(origin, k, later_seed(seed, run))
        if plan.log:
            plan.log("Initialization complete")
        result = refiner.run(
            start, min(plan.max_iter, FAST_STEPS) if fast else plan.max_iter, plan.tol,
            least_fall=FAST_FALL * fast, log=plan.log, watch=plan.watch(stage),
        )  # fmt: skip
        if best is None or result.inertia < best.result.inertia * BETTER:
            if run < n_runs - 1:
                result = dataclasses.replace(
                    result, centers=result.centers.copy(), labels=result.labels.copy()
                )
            best = _outcome(refiner, result)
        if plan.progress and plan.progress.stopped:
            break
    assert best
    return best


def _cheap_plusplus(data: Data, k: int, seed: int) -> Array:
    return plusplus(data, k, seed, FAST_TRIALS if data.d <= MOST_GREEDY_COLUMNS else 1)[0]


def _fast_rows(k: int) -> int:
    return max(FAST_ROWS_PER_CENTER * k, LEAST_FAST_ROWS)


def sample_for(source: Source, k: int, seed: int, size: int | None = None) -> Data:
    """Rows that stand for all of them, and are at least k."""
    if size is None:
        size = max(SAMPLE_ROWS_PER_CENTER * k, LEAST_SAMPLE_ROWS)
        size = min(size, SAMPLE_BYTES // (source.d * source.dtype.itemsize))
        size = max(min(size, int(MOST_SAMPLE_SHARE * source.n)), 32 * k)
    sample = importance_sample(source, k, size, seed)
    if sample.n < k:
        sample = sample.subset(np.arange(k) % sample.n)
    sample.progress = source.progress
    return sample


def _fit_to_sample(source: Source, k: int, plan: Plan, seed: int, size: int) -> Fit:
    """Label every row by a sample's centres. Steps follow only if a cluster is left empty."""
    sample = sample_for(source, k, seed, size)
    rough = _best_start(sample, sample, k, plan, seed, "sample").result
    del sample
    if isinstance(source, Data):
        labels, cost = label_and_cost(source, rough.centers)
        sizes = np.bincount(labels, minlength=k)
        if (sizes if source.weights is None else np.bincount(labels, source.weights, k)).all():
            inertia = cost * source.weight_unit
            return Fit(
                Clustering(rough.centers, labels, inertia, sizes, rough.n_iter, False), [], k
            )
    refiner = make_refiner(source, k)
    result = refiner.run(rough.centers, 0, plan.tol)
    if refiner.sums.n_empty and result.inertia:
        result = refiner.run(rough.centers, FAST_STEPS, plan.tol, least_fall=FAST_FALL)
    return _outcome(refiner, dataclasses.replace(result, n_iter=rough.n_iter + result.n_iter))


def _improve(data: Data, known: Fit, plan: Plan, seed: int) -> Fit:
    """Search on from a local minimum. What is returned is never worse."""
    k = len(known.result.centers)
    if k == 1 or not known.result.inertia or (plan.progress and plan.progress.stopped):
        return known
    centers, n_steps = breathe(data, known.result.centers, seed, plan.watch("breathing", False))
    refiner = make_refiner(data, k, plan.algorithm)
    result = refiner.run(centers, plan.max_iter, plan.tol, watch=plan.watch(plan.algorithm, False))
    if not result.inertia < known.result.inertia * BETTER:
        return known
    n_iter = known.result.n_iter + n_steps + result.n_iter
    return _outcome(refiner, dataclasses.replace(result, n_iter=n_iter))


def _fit_in_passes(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    """Passes are dear, so converge on a sample first, unless the user has given the centres."""
    if plan.algorithm != "lloyd":
        raise ValueError(
            f"algorithm={plan.algorithm!r} moves one row at a time, so X must be in memory or in "
            "a memory map: load it first, or use algorithm='lloyd'"
        )
    seeding_method(plan.init, source)  # an unknown name fails before any pass
    if plan.effort == "fast":
        return _fit_to_sample(source, k, plan, seed, _fast_rows(k))

    def finish(centers: Array) -> Fit:
        refiner = make_refiner(source, k)
        watch = plan.watch("lloyd", False)
        return _outcome(
            refiner, refiner.run(centers, plan.max_iter, plan.tol, log=plan.log, watch=watch)
        )

    sample = None
    if is_array(plan.init):
        best = _best_start(source, source, k, plan, seed, "lloyd")
    else:
        sample = sample_for(source, k, seed)
        origin = sample if needs_memory(plan.init) else source
        best = finish(_best_start(origin, sample, k, plan, seed, "sample").result.centers)
    if plan.effort == "best" and k > 1 and best.result.inertia:
        sample = sample or sample_for(source, k, seed)
        other = finish(
            breathe(sample, best.result.centers, seed, plan.watch("breathing", False))[0]
        )
        best = other if other.result.inertia < best.result.inertia * BETTER else best
    return best
