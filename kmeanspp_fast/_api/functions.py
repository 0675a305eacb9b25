"""The public functions: they check what they are given, and hand over."""

from collections.abc import Callable
from typing import Any, Literal, overload

from .._data.input.tables import select_shared_columns
from .._data.memory import Data
from .._data.metrics import COSINE, EUCLIDEAN, metric_named
from .._data.opening import open_source
from .._fit.coreset import importance_sample
from .._fit.describing import Describer, read_as_init_was, standardise
from .._fit.efforts import automatic_effort
from .._fit.plan import EFFORTS, make_plan
from .._fit.setup import fit_with_progress, prepare, warn_if_few
from .._kernels.search.small import assign_if_small
from .._model.clustering import Clustering
from .._model.predicting import label_source, ready_to_label
from .._ops.distinct import check_underflow, count_distinct, count_distinct_after
from .._ops.passes import check_values
from .._seeding import METHODS, PARTIAL_READERS, any_plusplus, needs_memory
from .._seeding.kmeans_parallel import OVERSAMPLING, ROUNDS, parallel
from .._seeding.kmeans_plusplus import check_trials
from .._seeding.metrics import called_plusplus, manhattan_plusplus
from .._util.float_mode import in_default_float_mode
from .._util.options import (
    check_choice,
    check_count,
    check_tolerance,
    seed_from,
)
from .._util.progress import ProgressOption
from .._util.types import Array, MatrixLike, RandomState


@in_default_float_mode
def kmeans_plusplus(
    X: MatrixLike,
    n_clusters: int,
    *,
    n_local_trials: int | None = None,
    x_squared_norms: Any = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str | Callable[[Array, Array], float] = "euclidean",
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Choose rows of X as starting centres, by k-means++.

    The first is drawn in proportion to weight, and each later one in proportion to weight times
    its squared distance from the nearest centre so far. Those probabilities are exact.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
        The rows. X may also be a memory map, or an HDF5, Zarr or Dask array. It is never changed.
    n_clusters : int
        The number of centres.
    n_local_trials : int, optional
        The candidates for each centre, of which the one that lowers the inertia most is kept. 1 is
        the published algorithm. The default grows with log(n_clusters), and gives better seeds.
    x_squared_norms : array of shape (n_rows,), optional
        Not used. It is accepted because scikit-learn's callers pass it.
    sample_weight : array of shape (n_rows,), optional
        A row of weight zero is never chosen.
    random_state : None, int, numpy.random.Generator or numpy.random.RandomState
        Makes the result repeatable. With None, every call is different.
    metric : {"euclidean", "cosine", "manhattan"} or callable, default "euclidean"
        With "cosine", rows count as scaled to unit length, and so are the centres. A function
        takes two rows and returns their distance, not squared, as SciPy's do.
    n_threads : int, optional
        By default, as many as OpenMP and the system allow. The result does not depend on it.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_columns)
    indices : ndarray of shape (n_clusters,)
        The rows that were chosen, in order.

    Warns
    -----
    FewDistinctRowsWarning
        If there are fewer distinct rows than clusters. Some centres then repeat.
    """
    if not callable(metric):
        check_choice(metric, "metric", ("euclidean", "cosine", "manhattan"))
    reading = COSINE if metric == "cosine" else EUCLIDEAN
    data, k = prepare(X, n_clusters, sample_weight, n_threads, reading)
    if n_local_trials is not None:
        n_local_trials = check_trials(n_local_trials, data)
    n_rows = data.n if data.is_kept is None else len(data.is_kept)
    if x_squared_norms is not None and len(x_squared_norms) != n_rows:
        raise ValueError(
            f"The length of x_squared_norms ({len(x_squared_norms)}) should be equal to the "
            f"length of n_samples ({n_rows})"
        )
    seed = seed_from(random_state)
    if metric in ("euclidean", "cosine"):
        centers, indices, found = any_plusplus(data, k, seed, n_local_trials)
    elif not (rows := data.in_memory):
        raise ValueError(f"metric={metric!r} needs X in memory or in a memory map: load it first")
    elif callable(metric):
        centers, indices, found = called_plusplus(rows, k, seed, n_local_trials, metric)
    else:
        centers, indices, found = manhattan_plusplus(rows, k, seed, n_local_trials)
    warn_if_few(found, k)
    return centers, data.places_in_x(indices)


@in_default_float_mode
def init_centers(
    X: MatrixLike,
    n_clusters: int,
    method: str = "k-means++",
    *,
    oversampling_factor: float | None = None,
    n_rounds: int | None = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> Array:
    """Starting centres by a named method.

    Parameters
    ----------
    X, n_clusters, sample_weight, random_state, metric, n_threads
        As in `kmeans`.
    method : str, default "k-means++"
        Or "k-means||", "ostrovsky", "random", "random-partition", "first", "furthest-first",
        "subset-furthest-first", "density", "intelligent" or "lbg".
    oversampling_factor : float, default 2
        For "k-means||" alone: each round draws this many times `n_clusters` rows, on average.
    n_rounds : int, default 5
        For "k-means||" alone. More rounds follow while there are fewer candidates than clusters.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_columns)

    Warns
    -----
    FewDistinctRowsWarning
        If centres repeat because there are fewer distinct rows than clusters.
    """
    check_choice(method, "method", METHODS)
    if method != "k-means||" and (oversampling_factor is not None or n_rounds is not None):
        raise ValueError(f"oversampling_factor and n_rounds are for 'k-means||', not {method!r}")
    factor = OVERSAMPLING if oversampling_factor is None else oversampling_factor
    if not check_tolerance(factor, "oversampling_factor"):
        raise ValueError("oversampling_factor must be above 0")
    n_rounds = ROUNDS if n_rounds is None else check_count(n_rounds, "n_rounds", most=1 << 30)
    source, k = prepare(X, n_clusters, sample_weight, n_threads, metric_named(metric))
    seed = seed_from(random_state)
    if method == "k-means||":
        centers = parallel(source, k, seed, factor, n_rounds)
    elif needs_memory(method) and not source.in_memory:
        centers = METHODS[method](importance_sample(source, k, seed), k, seed)
    else:
        if method in PARTIAL_READERS:
            check_values(source)
        centers = METHODS[method](source, k, seed)
    if (n_found := count_distinct(Data(centers), k)) < k:
        check_underflow(source, centers, n_found, k)
        warn_if_few(count_distinct(source, k), k)
    return centers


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
    n_clusters : int
        The number of centres.
    init : str, array of shape (n_clusters, n_columns), Clustering or callable, default "auto"
        A method of `init_centers` ("auto" is greedy k-means++, or k-means|| on Dask), the centres
        themselves, or a function ``init(X, n_clusters, random_state)`` that returns them. A
        `Clustering` also brings its metric, its choice of columns and its scaling.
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
    return_distances: Literal[False] = ...,
    metric: str | None = ...,
    n_threads: int | None = ...,
) -> Array: ...
@overload
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    return_distances: Literal[True],
    metric: str | None = ...,
    n_threads: int | None = ...,
) -> tuple[Array, Array]: ...
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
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
        does.
    return_distances : bool, default False
        Whether to return each row's squared distance to its centre too.
    metric, n_threads
        As in `kmeans`.

    Returns
    -------
    labels : ndarray of shape (n_rows,), int32
    distances : ndarray of shape (n_rows,), float64
        The squared distances to those centres, if `return_distances` is set.
        For a Dask array, both are lazy Dask arrays.
    """
    plain = n_threads is None and not return_distances and metric in (None, "euclidean")
    if plain and (labels := assign_if_small(X, centers)) is not None:
        return labels
    return _assign(X, centers, return_distances, metric, n_threads)  # type: ignore[no-any-return]


@in_default_float_mode
def _assign(
    X: MatrixLike,
    centers: MatrixLike,
    return_distances: bool,
    metric: str | None,
    n_threads: int | None,
) -> Any:
    if isinstance(centers, Clustering):
        return centers._predict(X, centers._metric_for(metric), return_distances, n_threads)
    reading = metric_named("euclidean" if metric is None else metric)
    source = open_source(select_shared_columns(X, centers, "X"), None, reading)
    return label_source(source, ready_to_label(source, centers, None, n_threads), return_distances)
