"""The public functions that fit and label: they check what they are given, and hand over."""

from typing import Any, Literal, overload

from .._data.input.tables import select_shared_columns
from .._data.metrics import metric_named
from .._data.opening import open_source
from .._data.problems import Problems, are_stacked
from .._fit.describing import Describer, read_as_init_was, standardise
from .._fit.efforts import automatic_effort
from .._fit.plan import EFFORTS, make_plan
from .._fit.setup import fit_with_progress, prepare, warn_if_few
from .._kernels.search.small import assign_if_small
from .._model.clustering import Clustering
from .._model.clusterings import Clusterings
from .._model.predicting import ready_to_label
from .._ops.distinct import count_distinct_after
from .._ops.many import label_many
from .._ops.passes import label_source
from .._util.float_mode import in_default_float_mode
from .._util.options import (
    check_choice,
    check_n_nearest,
    seed_from,
)
from .._util.progress import ProgressOption
from .._util.types import Array, MatrixLike, RandomState


@in_default_float_mode
def kmeans(
    X: MatrixLike,
    n_clusters: int,
    *,
    init: Any = "auto",
    n_local_trials: int | None = None,
    effort: str = "auto",
    algorithm: str = "lloyd",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    scale: bool = False,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str | None = None,
    n_threads: int | None = None,
) -> Clustering:
    """Cluster the rows of X by k-means: choose starting centres, and then improve them.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
        The rows. X may also be a memory map, or an HDF5, Zarr or Dask array. It is never changed.
        A 1-D array or a Series is one column.
    n_clusters : int
        The number of centres.
    init : str, array of shape (n_clusters, n_columns), Clustering or callable, default "auto"
        A method of `init_centers` ("auto" is greedy k-means++, or k-means|| on Dask), the centres
        themselves, or a function ``init(X, n_clusters, random_state)`` that returns them. A
        `Clustering` also brings its metric, its choice of columns and its scaling. With one
        column, "auto" finds the clustering with the least inertia, unless the effort is "fast".
    n_local_trials : int, optional
        For k-means++ alone, as in `kmeans_plusplus`. 1 makes the seeding several times as quick.
    effort : {"auto", "fast", "standard", "best"}, default "auto"
        "fast" makes few iterations, on a sample if there are many rows for each centre. "best"
        goes on to search for a lower inertia than "standard" reaches, and is never worse. "auto"
        is "best" if rows x columns x clusters is at most two million, and `init`, `n_local_trials`,
        `n_init`, `max_iter` and `algorithm` have their defaults. Otherwise it is "standard".
    algorithm : {"lloyd", "hartigan", "macqueen"}, default "lloyd"
        The last two move one row at a time. "hartigan" ends only when no move lowers the inertia.
    n_init : int, default 1
        The number of starts, of which the best result is kept. An array `init` is run once.
    max_iter : int, default 300
        The most iterations that one run may make.
    tol : float, default 1e-4
        A run ends when no label changes, or when a step both moves the centres by at most `tol`
        times the columns' mean variance (in total squared shift) and lowers the inertia by at
        most `tol` of itself.
    scale : bool, default False
        Whether to standardise each column by its weighted mean and standard deviation. The centres
        are still in the units of X. The inertia and all distances are in scaled units.
    progress : bool or callable, default False
        True shows a bar. A function gets a `ProgressEvent` at each step, and ends the run early
        by returning true.
    sample_weight : array of shape (n_rows,), optional
        A row of weight zero gets a label, and has no other effect. A pandas Series must have the
        index of X, if that has one.
    random_state : None, int, numpy.random.Generator or numpy.random.RandomState
        Makes the result repeatable. With None, every call is different.
    metric : {"euclidean", "cosine"}, optional
        The default is "euclidean", unless a `Clustering` was passed that has another. With
        "cosine", rows count as scaled to unit length, and so are the centres. A squared distance
        is then 2 - 2 cos. A row of zeros gets the label -1, and has no other effect.
    n_threads : int, optional
        By default, as many as OpenMP and the system allow. The result does not depend on it.

    Returns
    -------
    Clustering

    Warns
    -----
    FewDistinctRowsWarning
        If there are fewer distinct rows than clusters. Some clusters are then empty.
    """
    check_choice(effort, "effort", ("auto", *EFFORTS))
    plan = make_plan(init, n_init, max_iter, tol, "standard", algorithm)
    plan = plan._replace(trials=n_local_trials)
    X, reading = read_as_init_was(X, init, metric)
    source, k = prepare(X, n_clusters, sample_weight, n_threads, reading)
    plan = plan._replace(effort=automatic_effort(source, k, plan) if effort == "auto" else effort)
    standardisation = standardise(source, scale, init)
    done = fit_with_progress(source, k, plan, seed_from(random_state), progress)
    if done.n_filled < k:
        warn_if_few(count_distinct_after(source, done.result, done.n_filled), k)
    return Describer(source, standardisation)(done)


@overload
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    n_nearest: int | None = ...,
    return_distances: Literal[False] = ...,
    metric: str | None = ...,
    n_threads: int | None = ...,
) -> Array: ...
@overload
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    n_nearest: int | None = ...,
    return_distances: Literal[True],
    metric: str | None = ...,
    n_threads: int | None = ...,
) -> tuple[Array, Array]: ...
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    n_nearest: int | None = None,
    return_distances: bool = False,
    metric: str | None = None,
    n_threads: int | None = None,
) -> Array | tuple[Array, Array]:
    """Label each row of X with its nearest centre, exactly; the lowest index wins a tie.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
        The rows. X may also be a memory map, or an HDF5, Zarr or Dask array. It is never changed.
    centers : array or table of shape (n_clusters, n_columns), or Clustering
        Its dtype need not be that of X: neither is rounded to the other's. If X is a table with all
        of a table's columns, they are matched by name. A `Clustering` labels X as its `predict`
        does. For many problems, it has the shape (n_problems, n_clusters, n_columns), or is a
        `Clusterings`, and X is as in `kmeans_many`. Each result then has an entry for each problem.
    n_nearest : int, optional
        Gives each row this many labels: its nearest centres, in order. Equal centres each appear.
    return_distances : bool, default False
        Whether to return each row's squared distance to its centre too.
    metric, n_threads
        As in `kmeans`.

    Returns
    -------
    labels : ndarray of shape (n_rows,) or (n_rows, n_nearest), int32
    distances : ndarray of the same shape, float64
        The squared distances to those centres, if `return_distances` is set.
        For a Dask array, both are lazy Dask arrays.
    """
    is_plain = n_threads is None and n_nearest is None and not return_distances
    is_plain = is_plain and metric in (None, "euclidean")
    if is_plain and (labels := assign_if_small(X, centers)) is not None:
        return labels
    found: Array = _assign(X, centers, n_nearest, return_distances, metric, n_threads)
    return found


@in_default_float_mode
def _assign(
    X: MatrixLike,
    centers: MatrixLike,
    n_nearest: int | None,
    with_distances: bool,
    metric: str | None,
    n_threads: int | None,
) -> Any:
    if isinstance(centers, Clustering | Clusterings):
        reading = centers._metric_for(metric)
        return centers._predict(X, reading, n_nearest, with_distances, n_threads)
    reading = metric_named("euclidean" if metric is None else metric)
    if are_stacked(centers):
        return label_many(Problems(X, "X"), centers, reading, n_nearest, with_distances, n_threads)
    source = open_source(select_shared_columns(X, centers, "X"), None, reading)
    centers = ready_to_label(source, centers, None, n_threads)
    return label_source(source, centers, with_distances, check_n_nearest(n_nearest, len(centers)))
