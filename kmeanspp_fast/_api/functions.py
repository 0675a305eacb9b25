"""The public functions that fit and label: they check what they are given, and hand over."""

from typing import Any, Literal, cast, overload

from .._data.input.tables import select_shared_columns
from .._data.input.weights import as_weights
from .._data.limits import as_sizes
from .._data.metrics import PLAIN_METRICS, ROW_METRICS, Metric, metric_named, with_missing
from .._data.opening import open_source
from .._data.problems import Problems, are_stacked
from .._fit.conditions import with_conditions
from .._fit.describing import Describer, read_as_init_was, standardise
from .._fit.plan import EFFORTS, make_plan
from .._fit.setup import fit_and_warn, prepare
from .._kernels.search.small import assign_if_small
from .._model.clustering import Clustering
from .._model.clusterings import Clusterings
from .._model.limited import label_within_limits
from .._model.predicting import ready_to_label
from .._ops.many import label_many
from .._ops.passes import label_source
from .._util.float_mode import in_default_float_mode
from .._util.options import check_choice, check_n_nearest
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
    missing: str = "error",
    fixed: MatrixLike = None,
    min_size: Any = None,
    max_size: Any = None,
    trim: float = 0.0,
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
        `n_init`, `max_iter` and `algorithm` have their defaults. Otherwise it is "standard". The
        limit is 300,000 with `fixed`, `trim` or missing values, and 25,000 with size limits.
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
    missing : {"error", "ignore"}, default "error"
        With "ignore", distances and means run over the values that are present. A row with none
        gets the label -1.
    fixed : array or table of shape (n_fixed, n_columns), or Clustering, optional
        The first of the `n_clusters` centres. They take rows, and never move. An array `init` may
        have all the centres, or only the others.
    min_size, max_size : number or array of shape (n_clusters,), optional
        Limits on each cluster's rows, or on its total weight if there is a `sample_weight`. A row's
        label is then not always its nearest centre.
    trim : float, default 0
        The share of the weight to leave out: the rows that are farthest from their centres get the
        label -1.
    progress : bool or callable, default False
        True shows a bar. A function gets a `ProgressEvent` at each step, and ends the run early
        by returning true.
    sample_weight : array of shape (n_rows,), optional
        A row of weight zero gets a label, and has no other effect. A pandas Series must have the
        index of X, if that has one.
    random_state : None, int, numpy.random.Generator or numpy.random.RandomState
        Makes the result repeatable. With None, every call is different.
    metric : {"euclidean", "cosine", "haversine"}, optional
        The default is "euclidean", unless a `Clustering` was passed that has another. With
        "cosine", rows count as scaled to unit length, and so are the centres. A squared distance
        is then 2 - 2 cos. A row of zeros gets the label -1, and has no other effect. With
        "haversine", the columns are latitude and longitude in degrees, and a squared distance is in
        square kilometres along the globe.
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
    reading = with_missing(reading, missing)
    source, k = prepare(X, n_clusters, sample_weight, n_threads, reading)
    plan = with_conditions(plan, source, k, fixed, min_size, max_size, trim)
    remembered: dict[str, Any] = {"missing": "ignore"} if reading.skips_gaps else {}
    if plan.conditions:
        remembered |= {"trim": plan.conditions.trim, "n_fixed": plan.conditions.n_fixed}
        for name, sizes in ("min_size", min_size), ("max_size", max_size):
            remembered[name] = None if sizes is None else as_sizes(sizes, name, k, 0)
    standardisation = standardise(source, scale, init)
    done = fit_and_warn(source, k, plan, effort, random_state, progress)
    return Describer(source, standardisation, **remembered)(done)


@overload
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    n_nearest: int | None = ...,
    min_size: Any = ...,
    max_size: Any = ...,
    sample_weight: Any = ...,
    missing: str = ...,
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
    min_size: Any = ...,
    max_size: Any = ...,
    sample_weight: Any = ...,
    missing: str = ...,
    return_distances: Literal[True],
    metric: str | None = ...,
    n_threads: int | None = ...,
) -> tuple[Array, Array]: ...
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    n_nearest: int | None = None,
    min_size: Any = None,
    max_size: Any = None,
    sample_weight: Any = None,
    missing: str = "error",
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
    min_size, max_size : number or array of shape (n_clusters,), optional
        Limits on the rows with each label. The labels are then those with the least total squared
        distance within the limits.
    sample_weight : array of shape (n_rows,), optional
        Makes the limits apply to each label's total weight. They always hold, and the total is
        close to the least. Without limits, weights have no effect.
    return_distances : bool, default False
        Whether to return each row's squared distance to its centre too.
    metric : {"euclidean", "cosine", "haversine", "manhattan"}, optional
        As in `kmeans`. Manhattan distances are not squared.
    missing, n_threads
        As in `kmeans`.

    Returns
    -------
    labels : ndarray of shape (n_rows,) or (n_rows, n_nearest), int32
    distances : ndarray of the same shape, float64
        The squared distances to those centres, if `return_distances` is set.
        For a Dask array, both are lazy Dask arrays.
    """
    is_plain = n_threads is None and n_nearest is None and not return_distances
    has_limits = min_size is not None or max_size is not None
    is_plain = is_plain and metric in (None, "euclidean") and missing == "error"
    is_plain = is_plain and not has_limits and sample_weight is None
    if is_plain and (labels := assign_if_small(X, centers)) is not None:
        return labels
    reading = _metric_for_centers(centers, metric, missing)
    if not has_limits:
        found = _assign(X, centers, n_nearest, return_distances, sample_weight, reading, n_threads)
    elif n_nearest is None:
        limits = min_size, max_size
        found = label_within_limits(
            X, centers, limits, return_distances, sample_weight, reading, n_threads
        )
    else:
        raise ValueError("n_nearest does not combine with min_size or max_size")
    return cast("Array", found)


def _metric_for_centers(centers: MatrixLike, metric: str | None, missing: str) -> Metric:
    if isinstance(centers, Clustering | Clusterings):
        return with_missing(centers._metric_for(metric), missing)
    return with_missing(
        metric_named("euclidean" if metric is None else metric, ROW_METRICS), missing
    )


@in_default_float_mode
def _assign(
    X: MatrixLike,
    centers: MatrixLike,
    n_nearest: int | None,
    with_distances: bool,
    sample_weight: Any,
    reading: Metric,
    n_threads: int | None,
) -> Any:
    is_many = isinstance(centers, Clusterings) or are_stacked(centers)
    if is_many and (reading.name not in PLAIN_METRICS or reading.skips_gaps):
        option = "missing='ignore'" if reading.skips_gaps else f"metric={reading.name!r}"
        raise ValueError(f"{option} does not combine with the centers of many problems")
    if isinstance(centers, Clustering | Clusterings):
        return centers._predict(X, reading, n_nearest, with_distances, n_threads)
    if is_many:
        return label_many(Problems(X, "X"), centers, reading, n_nearest, with_distances, n_threads)
    X = select_shared_columns(X, centers, "X")
    source = open_source(X, None, reading, n_threads=n_threads)
    if sample_weight is not None:
        as_weights(sample_weight, source.n)  # checks it
    centers = ready_to_label(source, centers, None, n_threads)
    return label_source(source, centers, with_distances, check_n_nearest(n_nearest, len(centers)))
