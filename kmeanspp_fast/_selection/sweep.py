"""Fitting a range of k, and scoring each."""

import contextlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from .._data.input.tables import check_weights_index
from .._data.metrics import with_missing
from .._data.opening import in_memory, open_source
from .._data.source import Source
from .._fit.conditions import check_gaps
from .._fit.describing import Describer, read_as_init_was, standardise
from .._fit.efforts import fit
from .._fit.plan import make_plan
from .._fit.setup import count_useful, warn_if_few
from .._model.clustering import Clustering
from .._ops.passes import labels_of
from .._util.float_mode import in_default_float_mode
from .._util.options import (
    WrongTypeError,
    check_choice,
    check_count,
    later_seed,
    seed_from,
    warn,
)
from .._util.progress import ProgressOption, open_progress
from .._util.result import RangeEdgeWarning
from .._util.types import Array, MatrixLike, RandomState
from .judge import Judge, centers_as_read
from .other_methods import CRITERIA, sweep_method
from .ranges import FIRST_MOST, growing_range, listed_ks
from .result import SCORES, Sweep, with_labels
from .silhouette import SAMPLE_ROWS


@in_default_float_mode
def choose_k(
    X: MatrixLike,
    n_clusters: int | Iterable[int] | None = None,
    *,
    method: Callable[..., Clustering] | None = None,
    criterion: str | None = None,
    effort: str | None = None,
    scale: bool | None = None,
    missing: str = "error",
    silhouette_rows: int = SAMPLE_ROWS,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: Any = None,
    n_threads: int | None = None,
) -> Sweep:
    """Cluster X for each of several k, score the results, and pick one.

    Parameters
    ----------
    X, scale, missing, sample_weight, random_state, metric, n_threads
        As in `kmeans`.
    n_clusters : int or iterable of int, optional
        The values to try, or the largest of them. With "separation", the default is 1 to 15, and
        then whichever larger values the data points to. With another criterion, it is 2 to 15.
        Ranges that are not listed stop at one less than the rows.
    method : callable, optional
        The default is k-means. Pass `kmedoids`, `kmedians`, `kmodes` or `kprototypes`, or a
        ``functools.partial`` of one of them or of `kmeans`. It gets the options that are given
        here, and keeps its own defaults. The criterion is then "silhouette", or else "elbow".
    criterion : {"separation", "silhouette", "calinski_harabasz", "davies_bouldin", "bic", "elbow"}
        The default, "separation", counts the clusters that valleys in the density keep apart, and
        picks 1 where there are none. The elbow is the inertia's sharpest bend on logarithmic axes;
        it needs three values of k. The lowest k wins a tie.
    effort : {"best", "standard", "fast"}, optional
        The default is "best". With less, a poor local minimum may mislead the choice.
    silhouette_rows : int, default 10,000
        With more rows than this, the silhouette uses a sample of about this size, which holds rows
        of every cluster.
    progress : bool or callable, default False
        As in `kmeans`, with one event for each k. Ending early chooses among those done.

    Returns
    -------
    Sweep

    Warns
    -----
    RangeEdgeWarning
        If the choice is the first or last k that it could be, so that a better one may lie beyond.
    """
    seed, n_judged = seed_from(random_state), check_count(silhouette_rows, "silhouette_rows", 3)
    if method is not None:
        if not callable(method) or isinstance(method, type):
            raise WrongTypeError(f"method must be a function, such as kmedoids, but is {method!r}")
        criterion = "silhouette" if criterion is None else criterion
        check_choice(criterion, "with a method, criterion", CRITERIA)
        options = {
            "effort": effort, "scale": scale, "missing": None if missing == "error" else missing,
            "sample_weight": sample_weight, "metric": metric, "n_threads": n_threads,
        }  # fmt: skip
        options = {name: value for name, value in options.items() if value is not None}
        ks = listed_ks(n_clusters, criterion, X.shape[0] if hasattr(X, "shape") else len(X))
        sweep, stopped = sweep_method(method, X, ks, criterion, options, n_judged, seed, progress)
        if not stopped and sweep.best.inertia:
            _warn_at_edge(sweep.best_k, ks, criterion, {})
        return sweep

    criterion = "separation" if criterion is None else criterion
    check_choice(criterion, "criterion", (*SCORES, "elbow"))
    plan = make_plan("auto", 1, 300, 1e-4, "best" if effort is None else effort, "lloyd")
    check_weights_index(X, sample_weight)
    reading = with_missing(read_as_init_was(X, None, metric)[1], missing)
    source = open_source(X, sample_weight, reading, n_threads=n_threads).without_unusable_rows()
    grows = n_clusters is None and criterion == "separation"
    ks = listed_ks([1] if grows else n_clusters, criterion, source.n)
    source.use_threads(n_threads, 4 * max(ks[-1], FIRST_MOST))
    if reading.skips_gaps:
        check_gaps(in_memory(source, "missing='ignore'"))
    standardisation = standardise(source, False if scale is None else scale)
    judge = Judge(source, criterion, n_judged, seed, n_threads, ks[-1])
    tried = (
        growing_range(judge.base, judge.resolution, source.n, seed, judge.best_k) if grows else ks
    )

    stopped = False
    with open_progress(progress) or contextlib.nullcontext() as reporter:
        for k in tried:
            inertia = judge.add(fit(source, k, plan, later_seed(seed, k)))
            if reporter:
                reporter.count("sweep", len(judge.fits), 0 if grows else len(ks))
                if stopped := reporter.report("sweep", k, inertia):
                    break
    k = judge.best_k()
    best = judge.fits[k].result
    warn_if_few(count_useful(source, judge.fits[k], plan), k)
    if not (grows or stopped) and best.inertia:
        _warn_at_edge(k, ks, criterion, judge.lines[k])
    describer = Describer(source, standardisation, missing=missing)
    fits = {size: describer(done) for size, done in judge.fits.items()}
    relabel = partial(_label_again, source)
    chosen = with_labels(fits[k], relabel)
    return Sweep(
        k, chosen, criterion, judge.table(), judge.sample_size, _fits=fits,
        _elbow=judge.elbow_k() if len(fits) > 2 else None, _total_inertia=judge.total_inertia,
        _relabel=None if judge.keeps_labels else relabel,
    )  # fmt: skip


@in_default_float_mode
def _label_again(source: Source, centers: Array) -> Any:
    return source.spread(labels_of(source, centers_as_read(source, centers)))


def _warn_at_edge(k: int, ks: list[int], criterion: str, scores: dict[str, float]) -> None:
    if side := _edge(k, ks, criterion, scores):
        warn(
            f"k={k} is the {side} value that criterion={criterion!r} could choose from the range "
            f"{ks[0]} to {ks[-1]}, so a better one may lie beyond: widen n_clusters",
            RangeEdgeWarning,
        )


def _edge(k: int, ks: list[int], criterion: str, scores: dict[str, float]) -> str | None:
    """Which end of the range k is at, if the criterion could have preferred a k beyond it."""
    if len(ks) == 1:
        return None
    if k >= ks[-2 if criterion == "elbow" else -1]:
        return "largest"
    # Of the criteria that can judge one cluster, the separation knows its score there to be 1.
    prefers_one = criterion == "bic" or (criterion == "separation" and scores["separation"] <= 1)
    return "smallest" if k == ks[0] and (k > 2 or (k == 2 and prefers_one)) else None
