"""Fitting many problems: the small ones in one kernel, and the others one by one."""

import numpy as np

from .._data.metrics import Metric
from .._data.problems import Problems, naming, stacked_centers
from .._kernels.fits.many import SmallProblems
from .._kernels.seeding.greedy import default_trials
from .._model.clusterings import Clusterings
from .._ops.distinct import TINY_VALUE, check_underflow, count_distinct
from .._seeding import is_array
from .._util.options import check_n_clusters, later_seed
from .._util.progress import Progress
from .._util.threads import thread_count
from .._util.types import Array
from .best import STARTS
from .plan import Plan
from .setup import fit_with_progress, ready, warn_if_few

# Rows x columns x centres, up to which a large fit's set-up costs more than its bounds save.
MAX_SMALL_FIT, MAX_SMALL_LINE = 100_000, 2_000_000
TICKS = 50  # of a progress bar


def fit_many(
    problems: Problems,
    weights: Array | None,
    n_clusters: int,
    metric: Metric,
    plan: Plan,
    seed: int,
    n_threads: int | None,
    progress: Progress | None,
) -> Clusterings:
    check_n_clusters(n_clusters, 1 << 62)
    with naming(shortest := int(problems.lengths.argmin())):
        k = check_n_clusters(n_clusters, int(problems.lengths[shortest]))
    count, d = len(problems), problems.d
    if is_array(plan.init):
        given = plan.init.centers if isinstance(plan.init, Clusterings) else plan.init
        plan = plan._replace(init=stacked_centers(given, problems, "init"))
        if plan.init.shape != (count, k, d):
            raise ValueError(f"init must have the shape {(count, k, d)}, not {plan.init.shape}")
    centers, labels = np.empty((count, k, d), problems.dtype), np.empty(problems.starts[-1], "i4")
    inertia, totals = np.full(count, np.nan), np.empty((count, 2, k))
    sizes, n_iter = np.empty((count, k), np.intp), np.empty(count, np.intp)
    converged = np.empty(count, bool)

    def fit_one(number: int, n_threads: int | None) -> None:
        data = ready(problems.data(number, weights, metric), k, n_threads)[0]
        own = plan._replace(init=plan.init[number]) if is_array(plan.init) else plan
        done = fit_with_progress(data, k, own, later_seed(seed, number << 32), False)
        result, labels[problems.rows_of(number)] = done.result, done.result.labels
        centers[number], inertia[number], sizes[number] = (
            result.centers,
            result.inertia,
            result.sizes,
        )
        n_iter[number], converged[number] = result.n_iter, result.converged
        with np.errstate(over="ignore"):
            totals[number] = np.array((done.weights, done.costs)).clip(0) * data.weight_unit

    work = problems.lengths * float(d * k)
    is_small = (work <= (MAX_SMALL_LINE if d == 1 else MAX_SMALL_FIT)) & problems.is_dense
    is_small &= isinstance(plan.init, str) and plan.init == "auto" and not metric.normalize
    n_init = max(plan.n_init, STARTS) if plan.effort == "best" else plan.n_init
    for batch in np.array_split(np.arange(count), min(TICKS, count) if progress else 1):
        small = batch[is_small[batch]]
        width = thread_count(n_threads, 20 * work[small].sum())
        arrays = problems.matrices, small, problems.starts, centers, labels, inertia
        SmallProblems(*arrays, width).fit(
            weights, sizes, totals, n_iter, converged, seed, default_trials(k), n_init,
            min(plan.max_iter, 1 << 30), plan.tol,
        )  # fmt: skip
        # A small problem with a fault comes here too, to get its error.
        problems.one_by_one(fit_one, batch[~np.isfinite(inertia[batch])], k, n_threads)
        if progress:
            progress.count("problems", int(batch[-1]) + 1, count)

    short = np.flatnonzero(~totals[:, 0].all(axis=1) & (inertia == 0))
    for number in short[np.abs(centers[short]).max(axis=(1, 2)) < TINY_VALUE].tolist():
        with naming(number):
            n_filled = int(np.count_nonzero(totals[number, 0]))
            check_underflow(problems.data(number, weights, metric), centers[number], n_filled, k)
    for number in short[:1].tolist():
        data = problems.data(number, weights, metric).without_unusable_rows()
        warn_if_few(count_distinct(data, k), k, name=f"problem {number}")
    return Clusterings(
        centers, problems.split(labels), inertia, sizes, n_iter, converged, metric=metric.name,
        columns=problems.columns, _features=problems.features, _totals=totals,
    )  # fmt: skip
