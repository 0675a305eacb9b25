"""The options of a fit, and its innermost part: seeding and refining, from several starts."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._ops.passes import add_by_label, count_labels, label_and_cost
from .._refine.chunked import ChunkedLloyd
from .._refine.duplicates import MergedLloyd, merge_duplicates
from .._refine.hartigan import RowByRowRefiner
from .._refine.lloyd import BETTER, Lloyd, Log, Refiner, Watch
from .._refine.variants import GeneralLloyd, LimitedLloyd, TrimmedLloyd
from .._refine.working_set import WorkingSetLloyd
from .._seeding import Method, is_random
from .._util.options import check_choice, check_count, check_tolerance, later_seed
from .._util.progress import Progress
from .._util.result import Solution
from .._util.types import Array

EFFORTS = ("fast", "standard", "best")
ALGORITHMS = ("lloyd", "hartigan", "macqueen")


class Conditions(NamedTuple):
    """What a fit must respect, besides lowering the cost."""

    fixed: Array | None = None  # the first centres, in the units of X
    limits: Array | None = None  # each cluster's least and most weight, in the source's unit
    trim: float = 0.0

    @property
    def n_fixed(self) -> int:
        return 0 if self.fixed is None else len(self.fixed)


class Plan(NamedTuple):
    init: Any
    n_init: int
    max_iter: int
    tol: float
    effort: str = "standard"
    algorithm: str = "lloyd"
    log: Log = None
    progress: Progress | None = None
    least_fall: float = 0.0
    trials: int | None = None  # of k-means++, which checks it
    conditions: Conditions | None = None
    cost_unit: float = 1.0  # what a cost of 1 is reported as

    @property
    def stopped(self) -> bool:
        return bool(self.progress and self.progress.stopped)

    def watch(self, stage: str, seeds: bool = False) -> Watch:
        """A function that reports each step of a run, and its start too if that is new `seeds`."""
        progress = self.progress
        if progress is None:
            return None

        def report(step: int, inertia: float) -> bool:
            if step or seeds:
                progress.report(stage if step else "seeding", step, inertia * self.cost_unit)
            return progress.stopped

        return report


class Fit(NamedTuple):
    result: Solution
    costs: list[float]  # of each cluster, in the source's unit of weight
    weights: list[float]  # likewise
    cutoff: float | None = None  # the distance beyond which rows were trimmed

    @property
    def n_filled(self) -> int:
        """The clusters with weight."""
        return len(self.weights) - self.weights.count(0)

    def beats(self, other: Fit) -> bool:
        return self.result.inertia < other.result.inertia * BETTER

    def with_fields(self, **fields: Any) -> Fit:
        return self._replace(result=dataclasses.replace(self.result, **fields))


def make_plan(
    init: Any, n_init: Any, max_iter: Any, tol: Any, effort: Any, algorithm: Any, log: Log = None
) -> Plan:
    check_choice(effort, "effort", EFFORTS)
    check_choice(algorithm, "algorithm", ALGORITHMS)
    return Plan(
        init, check_count(n_init, "n_init"), check_count(max_iter, "max_iter"),
        check_tolerance(tol), effort, algorithm, log,
    )  # fmt: skip


def is_general(source: Source, plan: Plan) -> bool:
    """Whether the fit is anything but plain k-means."""
    return plan.conditions is not None or not source.metric.is_euclidean


def make_refiner(
    source: Source, k: int, algorithm: str = "lloyd", conditions: Conditions | None = None
) -> Refiner[Any]:
    refiner = _choose_refiner(source, k, algorithm, conditions or Conditions())
    refiner.sums.n_fixed = conditions.n_fixed if conditions else 0
    return refiner


def _choose_refiner(source: Source, k: int, algorithm: str, conditions: Conditions) -> Refiner[Any]:
    if not (data := source.in_memory):
        return ChunkedLloyd(source, k)
    if conditions.limits is not None:
        return LimitedLloyd(data, k, conditions.limits)
    if conditions.trim:
        return TrimmedLloyd(data, k, conditions.trim)
    if not data.metric.is_euclidean:
        return GeneralLloyd(data, k)
    if algorithm == "lloyd":
        merged = merge_duplicates(data)
        return MergedLloyd(data, k, merged) if merged else Lloyd(data, k)
    data.forget()  # frees any merged rows
    return RowByRowRefiner(data, k, algorithm == "hartigan")


def finisher(source: Source, k: int, plan: Plan) -> Refiner[Any]:
    """For going on from centres that a sample gave, where the steps need not be Lloyd's own."""
    if source.in_memory or source.is_remote or plan.conditions:
        return make_refiner(source, k, plan.algorithm, plan.conditions)
    return WorkingSetLloyd(source, k, plan.tol)


def refine(refiner: Refiner[Any], start: Any, plan: Plan, watch: Watch) -> Fit:
    result = refiner.run(
        start, plan.max_iter, plan.tol, least_fall=plan.least_fall, log=plan.log, watch=watch
    )
    return Fit(result, refiner.sums.costs(), refiner.sums.weights())


def labelled(
    data: Data, centers: Array, labels: Array, distances: Array, cost: float, k: int | None = None
) -> Fit:
    """The fit that one labelling pass has found, with no steps. The labels are below k."""
    k = k or len(centers)
    sizes = count_labels(data, labels, k)[0]
    weights = sizes if data.weights is None else add_by_label(data, labels, None, k)
    result = Solution(centers, labels, cost * data.weight_unit, sizes, 0, False)
    return Fit(result, add_by_label(data, labels, distances, k).tolist(), weights.tolist())


def fit_at(source: Source, centers: Array) -> Fit:
    """The fit that has these centres, with no steps."""
    if not (data := source.in_memory):
        return refine(make_refiner(source, len(centers)), centers, Plan(None, 1, 0, 0.0), None)
    labels, cost = label_and_cost(data, centers, distances := np.empty(data.n))
    return labelled(data, centers, labels, distances, cost)


def best_start(
    method: Method, origin: Source, rows: Source, k: int, plan: Plan, seed: int, stage: str
) -> Fit:
    """Seed from `origin` and refine on `rows`, as often as the plan says."""
    n_runs = plan.n_init if plan.n_init == 1 or is_random(plan.init) else 1
    origin.progress = plan.progress
    refiner: Refiner[Any] | None = None
    best: Fit | None = None
    for run in range(n_runs):
        if run and plan.stopped:
            break
        if plan.progress:
            plan.progress.begin_start(run, n_runs)
        start = method(origin, k, later_seed(seed, run))
        refiner = refiner or make_refiner(rows, k, plan.algorithm, plan.conditions)
        refiner.centers[...] = start
        start = refiner.centers  # frees the seeds, which may be as large as X
        if plan.log:
            plan.log("Initialization complete")
        fit = refine(refiner, start, plan, plan.watch(stage, True))
        if best is None or fit.beats(best):
            best = fit
            if run < n_runs - 1:
                result = fit.result
                best = fit.with_fields(centers=result.centers.copy(), labels=result.labels.copy())
    origin.progress = None
    if plan.progress:
        plan.progress.begin_start(0, 1)
    assert best
    return best
