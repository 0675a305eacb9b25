"""What the functions and the estimators both do before and after a fit."""

from typing import Any

from .._data.input.tables import check_weights_index
from .._data.metrics import Metric
from .._data.opening import open_source
from .._data.source import Source
from .._util.options import check_n_clusters, warn
from .._util.progress import ProgressOption, open_progress
from .._util.result import FewDistinctRowsWarning
from .._util.types import MatrixLike
from .efforts import fit
from .plan import Fit, Plan


def prepare(
    X: MatrixLike, n_clusters: int, sample_weight: Any, n_threads: int | None, metric: Metric
) -> tuple[Source, int]:
    check_weights_index(X, sample_weight)
    return ready(open_source(X, sample_weight, metric), n_clusters, n_threads)


def ready[Rows: Source](source: Rows, n_clusters: int, n_threads: int | None) -> tuple[Rows, int]:
    """The rows to fit, with their threads, and the checked number of clusters."""
    k = check_n_clusters(n_clusters, source.n)
    source.use_threads(n_threads, 4 * k)  # a fit makes several passes
    rows = source.without_zero_rows()
    if rows.n < k:
        raise ValueError(
            f"X has too few rows for n_clusters={k}: only {rows.n} are not zero, and "
            "metric='cosine' leaves out the rest"
        )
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


def warn_if_few(n_distinct: int, k: int, besides_given: bool = False, name: str = "X") -> None:
    if n_distinct < k:
        warn(
            f"{name} has only {n_distinct} distinct rows with positive weight"
            f"{' besides those given' * besides_given}, fewer than n_clusters={k}, so "
            f"{k - n_distinct} of the centers are of no use",
            FewDistinctRowsWarning,
        )
