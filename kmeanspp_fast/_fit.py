"""A whole fit, at one of three efforts, to any source."""

from ._data import Data
from ._fast import fit_fast
from ._importance import importance_sample
from ._plan import Fit, Plan, best_start, make_refiner, refine
from ._refine.breathing import breathe
from ._seeding import is_array, needs_memory, seeding_method
from ._source import Source


def fit(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    method = seeding_method(plan.init, source)
    rows = source if isinstance(source, Data) else None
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
        best = refine(make_refiner(source, k), rough.centers, plan, plan.watch("lloyd"))
    if plan.effort == "best" and k > 1 and best.result.inertia and not plan.stopped:
        best = _search_on(source, rows or importance_sample(source, k, seed), best, plan, seed)
    return best


def _search_on(source: Source, rows: Data, known: Fit, plan: Plan, seed: int) -> Fit:
    """Leave a local minimum by breathing on `rows`. What is returned is never worse."""
    centers, n_steps = breathe(rows, known.result.centers, seed, plan.watch("breathing"))
    refiner = make_refiner(source, len(centers), plan.algorithm)
    other = refine(refiner, centers, plan, plan.watch(plan.algorithm))
    if not other.beats(known):
        return known
    return other.with_fields(n_iter=known.result.n_iter + n_steps + other.result.n_iter)
