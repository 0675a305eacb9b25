"""A whole fit, at one of three efforts, to any source. Its centres are in the units of X."""

from .._data.compact import compact, used_columns, widen
from .._data.source import Source
from .._ops.dispatch import arrange
from .._seeding import is_array, needs_memory, seeding_method
from .._seeding.given import given_centers
from .best import MAX_SMALL_JOB, MAX_TINY_JOB, search_on
from .coreset import importance_sample
from .fast import fit_fast
from .finishing import in_given_units
from .general import MAX_SMALL_GENERAL_JOB, fit_general
from .line import fit_exactly, has_exact_fit
from .plan import Fit, Plan, best_start, finisher, is_general, refine


def automatic_effort(source: Source, k: int, plan: Plan) -> str:
    """The best effort for a small job, unless the caller has said how to search."""
    is_left_alone = (
        isinstance(plan.init, str)
        and (plan.init, plan.n_init, plan.max_iter, plan.algorithm) == ("auto", 1, 300, "lloyd")
        and plan.trials is None
    )
    most = MAX_SMALL_GENERAL_JOB if is_general(source, plan) else MAX_SMALL_JOB
    if plan.conditions and plan.conditions.limits is not None:
        most = MAX_TINY_JOB
    is_small = source.in_memory and source.n * source.d * k <= most
    return "best" if is_left_alone and is_small else "standard"


def fit(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    arrange(source, k, is_fit=True)
    plan = plan._replace(cost_unit=source.metric.unit) if source.metric.coding else plan
    done = (fit_general if is_general(source, plan) else _fit_used_columns)(source, k, plan, seed)
    return in_given_units(source, done, plan.conditions)


def _fit_used_columns(source: Source, k: int, plan: Plan, seed: int) -> Fit:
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
    if has_exact_fit(source, plan) and (exact := fit_exactly(source, k, plan)):
        return exact
    if plan.effort == "fast":
        return fit_fast(source, k, plan, seed)

    if rows is not None or is_array(plan.init):
        best = best_start(method, source, source, k, plan, seed, plan.algorithm)
    else:  # passes are dear, so converge on a sample first
        rows = importance_sample(source, k, seed)
        origin = rows if needs_memory(plan.init) else source
        rough = best_start(method, origin, rows, k, plan, seed, "sample").result
        best = refine(finisher(source, k, plan), rough.centers, plan, plan.watch("lloyd"))
    if plan.effort == "best" and k > 1 and best.result.inertia and not plan.stopped:
        best = search_on(source, rows or importance_sample(source, k, seed), best, plan, seed)
    return best
