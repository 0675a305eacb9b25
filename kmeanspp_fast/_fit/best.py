"""`effort="best"`: leaving a local minimum by new starts, by breathing, and by moving rows."""

from .._data.memory import Data
from .._data.source import Source
from .._refine.breathing import LocalSearch
from .._refine.hartigan import RowByRowRefiner
from .._seeding.kmeans_plusplus import plusplus
from .._util.options import later_seed
from .coreset import importance_sample
from .plan import Fit, Plan, finisher, refine

# A job's size is rows x columns x centres. The search is the default for small jobs, so it must be
# brief there. On tiny ones, even a long search takes about a millisecond.
MAX_TINY_JOB, MAX_SMALL_JOB = 25_000, 2_000_000
TINY_PATIENCE, SMALL_PATIENCE, LARGE_PATIENCE = 8, 3, 5  # idle rounds that end the breathing
# Breathing moves a few centres at a time. With few in all, the best clustering may share none with
# the one at hand, and only a new start finds it. On many rows, the starts are made on a sample.
STARTS, MAX_RESTARTED_CLUSTERS, MAX_RESTARTED_ROWS = 10, 32, 100_000
MORE_STARTS = 14  # for a job that is not tiny, whose briefer breathing they make up for
FEWER_STARTS, FEWER_FROM_CLUSTERS = 6, 13  # for small jobs
# Once this many starts have ended within this share of the lowest inertia, it is likely the least.
ENOUGH_RETURNS, SAME_MINIMUM = 4, 3e-4
# Hartigan's moves gain about 1 / (rows in a cluster) of the inertia.
MAX_POLISHED_ROWS_PER_CENTER, POLISHING_SWEEPS = 250, 5


def search_on(source: Source, rows: Data, known: Fit, plan: Plan, seed: int) -> Fit:
    """Search on `rows`, which are the source or a sample of it. The result is never worse."""
    k = len(known.result.centers)
    size = source.n * source.given_d * k
    is_tiny, is_small = size <= MAX_TINY_JOB, size <= MAX_SMALL_JOB
    patience = TINY_PATIENCE if is_tiny else SMALL_PATIENCE if is_small else LARGE_PATIENCE
    search = LocalSearch(rows, known.result.centers, plan.max_iter)
    if k <= MAX_RESTARTED_CLUSTERS:
        n_starts = STARTS if is_tiny else MORE_STARTS
        if is_small and k >= FEWER_FROM_CLUSTERS:
            n_starts = FEWER_STARTS
        if _restart(search, rows, n_starts, not is_tiny, plan, seed) and is_small:
            patience = 1
    if not plan.stopped:
        search.breathe(seed, patience, plan.watch("breathing"))
    centers, n_steps = search.centers, search.n_steps
    del search
    if is_small and rows.n <= MAX_POLISHED_ROWS_PER_CENTER * k and not plan.stopped:
        polished = RowByRowRefiner(rows, k, True).run(centers, POLISHING_SWEEPS, plan.tol)
        if polished.n_iter > 1:
            centers, n_steps = polished.centers, n_steps + polished.n_iter
    if centers is known.result.centers:
        return known
    other = refine(finisher(source, k, plan), centers, plan, plan.watch(plan.algorithm))
    if not other.beats(known):
        return known
    return other.with_fields(n_iter=known.result.n_iter + n_steps + other.result.n_iter)


def _restart(
    search: LocalSearch, rows: Data, n_starts: int, may_settle: bool, plan: Plan, seed: int
) -> bool:
    """Offer the search new starts. Returns whether they kept coming back to its best minimum."""
    k, watch = len(search.centers), plan.watch("restarts")
    own = search
    if search.data.n > MAX_RESTARTED_ROWS:
        rows = importance_sample(rows, k, seed)
        own = LocalSearch(rows, search.centers, plan.max_iter)
    n_returns = 0
    for number in range(1, n_starts + 1):
        share = own.try_start(plusplus(rows, k, later_seed(seed, -10 - number), trials=1)[0])
        n_returns = 0 if share < 1 - SAME_MINIMUM else n_returns + (share < 1 + SAME_MINIMUM)
        is_settled = may_settle and n_returns == ENOUGH_RETURNS
        if (watch and watch(number, own.inertia)) or is_settled:
            break
    if own.centers is not search.centers:
        search.try_start(own.centers)
    return is_settled
