"""What the functions and the estimators both do before and after a fit."""

from typing import Any

from .._data.input.tables import check_weights_index
from .._data.metrics import Metric
from .._data.opening import open_source
from .._data.source import Source
from .._ops.distinct import count_distinct_after
from .._util.options import check_n_clusters, seed_from, warn
from .._util.progress import ProgressOption, open_progress
from .._util.result import FewDistinctRowsWarning
from .._util.types import MatrixLike, RandomState
from .efforts import automatic_effort, fit
from .plan import Conditions, Fit, Plan, is_general


def prepare(
    X: MatrixLike, n_clusters: int, sample_weight: Any, n_threads: int | None, metric: Metric
) -> tuple[Source, int]:
    check_weights_index(X, sample_weight)
    return ready(open_source(X, sample_weight, metric, n_threads=n_threads), n_clusters, n_threads)


def ready[Rows: Source](source: Rows, n_clusters: int, n_threads: int | None) -> tuple[Rows, int]:
    """The rows to fit, with their threads, and the checked number of clusters."""
    k = check_n_clusters(n_clusters, source.n)
    source.use_threads(n_threads, 4 * k)  # a fit makes several passes
    rows = source.without_unusable_rows()
    if rows.n < k:
        reason = "are not zero, and metric='cosine' leaves out the rest"
        reason = "have any value" if rows.metric.skips_gaps else reason
        raise ValueError(f"X has too few rows for n_clusters={k}: only {rows.n} {reason}")
    return rows, k


def fit_with_progress(source: Source, k: int, plan: Plan, seed: int, option: ProgressOption) -> Fit:
    """`fit`, with a label for every row of X."""
    if option is False or not (progress := open_progress(option)):
        done = fit(source, k, plan, seed)
    else:
        with progress:
            done = fit(source, k, plan._replace(progress=progress), seed)
            progress.finish(done.result.inertia)
    if source.is_kept is None:
        return done
    return done.with_fields(labels=source.spread(done.result.labels))


def fit_and_warn(
    source: Source, k: int, plan: Plan, effort: str, state: RandomState, progress: ProgressOption
) -> Fit:
    """For the functions, whose effort may be "auto"."""
    plan = plan._replace(effort=automatic_effort(source, k, plan) if effort == "auto" else effort)
    done = fit_with_progress(source, k, plan, seed_from(state), progress)
    if done.n_filled < k:
        warn_if_few(count_useful(source, done, plan), k)
    return done


def count_useful(source: Source, done: Fit, plan: Plan) -> int:
    """The number of centres, or fewer if X has too few distinct rows for them all."""
    k = len(done.result.centers)
    if not is_general(source, plan):
        return count_distinct_after(source, done.result, done.n_filled)
    conditions = plan.conditions or Conditions()
    if done.result.inertia or conditions.limits is not None:
        return k
    return k - done.weights[conditions.n_fixed :].count(0)


def warn_if_few(n_distinct: int, k: int, besides_given: bool = False, name: str = "X") -> None:
    if n_distinct < k:
        warn(
            f"{name} has only {n_distinct} distinct rows with positive weight"
            f"{' besides those given' * besides_given}, fewer than n_clusters={k}, so "
            f"{k - n_distinct} of the centers are of no use",
            FewDistinctRowsWarning,
        )
