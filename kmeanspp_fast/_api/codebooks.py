"""The public functions for quantisers and vector indexes."""

import contextlib
from typing import Any

from .._data.memory import Data
from .._data.metrics import metric_named
from .._data.problems import Problems
from .._fit.codebook import train_codebook
from .._fit.many import fit_many
from .._fit.plan import make_plan
from .._fit.setup import prepare, warn_if_few
from .._model.clusterings import Clusterings
from .._ops.distinct import count_distinct
from .._util.float_mode import in_default_float_mode
from .._util.options import check_flag, seed_from
from .._util.progress import Bar, ProgressOption, open_progress
from .._util.types import Array, MatrixLike, RandomState


@in_default_float_mode
def codebook(
    X: MatrixLike,
    n_clusters: int,
    *,
    effort: str = "standard",
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> Array:
    """Centres that suit rows like those of X, for a quantiser or an index with many of them.

    It returns no labels, so it is free to use samples, a hierarchy and approximate search. The
    centres need not be the means of their rows. They aim at a low cost on new rows, where `kmeans`
    aims at the least on X itself. Time grows about as n_rows x the root of n_clusters.

    Parameters
    ----------
    X, n_clusters, progress, sample_weight, random_state, metric, n_threads
        As in `kmeans`.
    effort : {"fast", "standard", "best"}, default "standard"
        "standard" gives the most even clusters, which suit an index. "best" gives the lowest cost.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_columns)

    Warns
    -----
    FewDistinctRowsWarning
        If there are fewer distinct rows than clusters. Some centres then repeat.
    """
    plan, seed = make_plan("auto", 1, 300, 1e-4, effort, "lloyd"), seed_from(random_state)
    source, k = prepare(X, n_clusters, sample_weight, n_threads, metric_named(metric))
    with open_progress(progress) or contextlib.nullcontext() as reporter:
        centers = train_codebook(source, k, plan._replace(progress=reporter), seed)
    if count_distinct(Data(centers), k) < k:
        warn_if_few(count_distinct(source, k), k)
    return centers


@in_default_float_mode
def kmeans_many(
    problems: Any,
    n_clusters: int,
    *,
    init: Any = "auto",
    effort: str = "standard",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    progress: bool = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> Clusterings:
    """Cluster each of many matrices by itself, with the threads shared out among them.

    A problem's result depends only on its rows, its place and the seed. With one column, it is the
    clustering with the least inertia, as in `kmeans`.

    Parameters
    ----------
    problems : array of shape (n_problems, n_rows, n_columns), or list
        An array may have any strides, and is read in place. A list holds arrays, tables or sparse
        matrices with the same columns, and any numbers of rows.
    n_clusters, n_init, max_iter, tol, random_state, metric, n_threads
        As in `kmeans`, for each problem.
    init : str, callable, Clusterings or 3-D array of centres, default "auto"
        As in `kmeans`. Small problems are quickest with the default.
    effort : {"fast", "standard", "best"}, default "standard"
        As in `kmeans`. For problems of up to 100,000 rows x columns x clusters, "fast" is the same
        as "standard", and "best" makes ten starts.
    progress : bool, default False
        Whether to show a bar that counts the problems.
    sample_weight : array of shape (n_problems, n_rows) or (n_rows,), or list, optional
        A weight for each row of each problem. One vector serves them all.

    Returns
    -------
    Clusterings

    Warns
    -----
    FewDistinctRowsWarning
        For the first problem that has fewer distinct rows than clusters.
    """
    plan, reading = make_plan(init, n_init, max_iter, tol, effort, "lloyd"), metric_named(metric)
    read, seed = Problems(problems, "problems"), seed_from(random_state)
    weights = read.read_weights(sample_weight)
    with Bar() if check_flag(progress, "progress") else contextlib.nullcontext() as bar:
        return fit_many(read, weights, n_clusters, reading, plan, seed, n_threads, bar)
