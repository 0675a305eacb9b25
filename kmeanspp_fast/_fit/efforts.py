"""A whole fit, at one of three efforts, to any source."""

from typing import Any

from .._data.compact import compact, used_columns, widen
from .._data.memory import Data
from .._data.source import Source
from .._ops.dispatch import arrange
from .._refine.breathing import breathe
from .._refine.lloyd import Refiner
from .._refine.working_set import WorkingSetLloyd
from .._seeding import is_array, is_plusplus, needs_memory, seeding_method
from .._seeding.given import given_centers
from .._util.options import later_seed
from .coreset import importance_sample
from .fast import fit_fast
from .plan import Fit, Plan, best_start, make_refiner, refine

# Breathing moves a few centres at a time. With few in all, the best clustering may share none with
# the one at hand, and only a new start finds it. On many rows, the starts are made on a sample.
STARTS, MAX_RESTARTED_CLUSTERS, MAX_RESTARTED_ROWS = 10, 32, 100_000


def fit(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    arrange(source, k, is_fit=True)
    data = source.in_memory
    # A function for `init` must see X as it is.
    if not data or callable(plan.init) or (is_used := used_columns(data, k)) is None:
        return _fit(source, k, plan, seed)
    if is_array(plan.init):
        start = given_centers(plan.init, source, k)
        is_used |= start.any(axis=0)
        plan = plan._replace(init=start.compress(is_used, axis=1))
        del start
    used = is_used.nonzero()[0]
    done = _fit(compact(data, used), k, plan, seed)
    return done.with_fields(centers=widen(done.result.centers, used, source.d))


def _fit(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    method = seeding_method(plan.init, source, plan.trials)
    rows = source.in_memory
    if rows is None and plan.algorithm != "lloyd":
        raise ValueError(
            f"algorithm={plan.algorithm!r} moves one row at a time, so X must be in memory or in "
            "a memory map: load it first, or use algorithm='lloyd'"
        )
    if plan.effort == "fast":
        return fit_fast(source, k, plan, seed)

    if rows is not None or is_array(plan.init):
        best = best_start(method, source, source, k, plan, seed, plan.algorithm)
    else:  # passes are dear, so converge on a sample first
        rows = importance_sample(source, k, seed)
        origin = rows if needs_memory(plan.init) else source
        rough = best_start(method, origin, rows, k, plan, seed, "sample").result
        best = refine(_finisher(source, k, plan), rough.centers, plan, plan.watch("lloyd"))
    if plan.effort == "best" and k > 1 and best.result.inertia and not plan.stopped:
        best = _search_on(source, rows or importance_sample(source, k, seed), best, plan, seed)
    return best


def _finisher(source: Source, k: int, plan: Plan) -> Refiner[Any]:
    """For going on from centres that a sample gave, where the steps need not be Lloyd's own."""
    if source.in_memory or source.is_remote:
        return make_refiner(source, k, plan.algorithm)
    return WorkingSetLloyd(source, k, plan.tol)


def _search_on(source: Source, rows: Data, known: Fit, plan: Plan, seed: int) -> Fit:
    """Leave a local minimum, by new starts and by breathing on `rows`. It never ends higher."""
    k = len(known.result.centers)
    if k <= MAX_RESTARTED_CLUSTERS:
        known = _restart(source, rows, known, plan, seed)
    if plan.stopped:
        return known
    centers, n_steps = breathe(rows, known.result.centers, seed, plan.watch("breathing"))
    other = refine(_finisher(source, k, plan), centers, plan, plan.watch(plan.algorithm))
    if not other.beats(known):
        return known
    return other.with_fields(n_iter=known.result.n_iter + n_steps + other.result.n_iter)


def _restart(source: Source, rows: Data, known: Fit, plan: Plan, seed: int) -> Fit:
    """The better of the known fit and the starts that `n_init=STARTS` makes."""
    k, by_default = len(known.result.centers), is_plusplus(plan.init)
    n_done = plan.n_init if by_default else 0
    if n_done >= STARTS:
        return known
    if rows is source and rows.n > MAX_RESTARTED_ROWS:
        rows = importance_sample(source, k, seed)
    starts = plan._replace(init="k-means++", n_init=STARTS - n_done)
    stage = plan.algorithm if rows is source else "sample"
    method = seeding_method("k-means++", rows, plan.trials)
    other = best_start(method, rows, rows, k, starts, later_seed(seed, n_done), stage)
    if rows is not source:
        refiner = _finisher(source, k, plan)
        other = refine(refiner, other.result.centers, plan, plan.watch(plan.algorithm))
    return other if other.beats(known) else known
