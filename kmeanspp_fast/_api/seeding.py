"""The public functions that choose starting centres."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, overload

import numpy as np

from .._data.input.tables import select_columns
from .._data.memory import Data
from .._data.metrics import Metric, any_metric, metric_named
from .._data.opening import in_memory
from .._data.source import Source
from .._fit.coreset import importance_sample
from .._fit.setup import prepare, warn_if_few
from .._model.clustering import Clustering
from .._ops.dispatch import make_cost_search
from .._ops.distinct import check_underflow, count_distinct
from .._ops.passes import check_values
from .._seeding import CONTINUING, METHODS, PARTIAL_READERS, ROW_PICKERS, any_plusplus, needs_memory
from .._seeding.forgy import forgy_indices
from .._seeding.given import earlier_centers
from .._seeding.kmeans_parallel import OVERSAMPLING, ROUNDS, parallel
from .._seeding.kmeans_plusplus import check_trials, plusplus
from .._seeding.picked_rows import rows_of
from .._util.float_mode import in_default_float_mode
from .._util.options import (
    check_choice,
    check_count,
    check_flag,
    check_tolerance,
    seed_from,
)
from .._util.types import Array, MatrixLike, RandomState


@in_default_float_mode
def kmeans_plusplus(
    X: MatrixLike,
    n_clusters: int,
    *,
    given: MatrixLike = None,
    n_local_trials: int | None = None,
    x_squared_norms: Any = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str | Callable[[Array, Array], float] | None = None,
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
        The number of centres to choose.
    given : array or table of shape (n_given, n_columns), or Clustering, optional
        Centres that are chosen already, and need not be rows of X. The draws go on from them, and
        only the new centres are returned.
    n_local_trials : int, optional
        The candidates for each centre, of which the one that lowers the inertia most is kept. 1 is
        the published algorithm. The default grows with log(n_clusters), and gives better seeds.
    x_squared_norms : array of shape (n_rows,), optional
        Not used. It is accepted because scikit-learn's callers pass it.
    sample_weight : array of shape (n_rows,), optional
        A row of weight zero is never chosen.
    random_state : None, int, numpy.random.Generator or numpy.random.RandomState
        Makes the result repeatable. With None, every call is different.
    metric : {"euclidean", "cosine", "manhattan"} or callable, optional
        The default is "euclidean", or that of a `Clustering` passed as `given`.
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
    metric = _usual_metric(given) if metric is None else metric
    reading = any_metric(metric, ("euclidean", "cosine", "manhattan"))
    data, k, dtype, earlier = _prepare(X, n_clusters, given, sample_weight, n_threads, reading)
    if n_local_trials is not None:
        n_local_trials = check_trials(n_local_trials, data)
    n_rows = data.n if data.is_kept is None else len(data.is_kept)
    if x_squared_norms is not None and len(x_squared_norms) != n_rows:
        raise ValueError(
            f"The length of x_squared_norms ({len(x_squared_norms)}) should be equal to the "
            f"length of n_samples ({n_rows})"
        )
    seed = seed_from(random_state)
    if reading.is_euclidean:
        centers, indices, found = any_plusplus(data, k, seed, n_local_trials, earlier)
    else:
        rows = in_memory(data, f"metric={metric!r}")
        if callable(metric):
            check_values(rows)
        search_for = partial(make_cost_search, rows, squares=True)
        centers, indices, found = plusplus(rows, k, seed, n_local_trials, earlier, search_for)
    warn_if_few(found, k, earlier is not None)
    return centers.astype(dtype, copy=False), data.places_in_x(indices)


@overload
def init_centers(
    X: MatrixLike,
    n_clusters: int,
    method: str = ...,
    *,
    given: MatrixLike = ...,
    return_indices: Literal[False] = ...,
    oversampling_factor: float | None = ...,
    n_rounds: int | None = ...,
    sample_weight: Any = ...,
    random_state: RandomState = ...,
    metric: str | None = ...,
    n_threads: int | None = ...,
) -> Array: ...
@overload
def init_centers(
    X: MatrixLike,
    n_clusters: int,
    method: str = ...,
    *,
    given: MatrixLike = ...,
    return_indices: Literal[True],
    oversampling_factor: float | None = ...,
    n_rounds: int | None = ...,
    sample_weight: Any = ...,
    random_state: RandomState = ...,
    metric: str | None = ...,
    n_threads: int | None = ...,
) -> tuple[Array, Array]: ...
@in_default_float_mode
def init_centers(
    X: MatrixLike,
    n_clusters: int,
    method: str = "k-means++",
    *,
    given: MatrixLike = None,
    return_indices: bool = False,
    oversampling_factor: float | None = None,
    n_rounds: int | None = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str | None = None,
    n_threads: int | None = None,
) -> Array | tuple[Array, Array]:
    """Starting centres by a named method.

    Parameters
    ----------
    X, n_clusters, sample_weight, random_state, metric, n_threads
        As in `kmeans`.
    method : str, default "k-means++"
        Or "k-means||", "ostrovsky", "random", "random-partition", "first", "furthest-first",
        "subset-furthest-first", "density", "intelligent" or "lbg".
    given : array or table of shape (n_given, n_columns), or Clustering, optional
        As in `kmeans_plusplus`. It is for "k-means++" and the two furthest-first methods.
    return_indices : bool, default False
        Whether to return the centres' row numbers too. It is for the methods that pick rows: those
        three, "random", "first" and "density".
    oversampling_factor : float, default 2
        For "k-means||" alone: each round draws this many times `n_clusters` rows, on average.
    n_rounds : int, default 5
        For "k-means||" alone. More rounds follow while there are fewer candidates than clusters.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_columns)
    indices : ndarray of shape (n_clusters,)
        If `return_indices` is set.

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
    if given is not None:
        check_choice(method, "with given, method", ("k-means++", *CONTINUING))
    if check_flag(return_indices, "return_indices"):
        check_choice(method, "with return_indices, method", ROW_PICKERS)
    reading = metric_named(_usual_metric(given) if metric is None else metric)
    source, k, dtype, earlier = _prepare(X, n_clusters, given, sample_weight, n_threads, reading)
    seed, indices = seed_from(random_state), None
    if method in PARTIAL_READERS:
        check_values(source)
    if method == "k-means++":
        centers, indices, _ = any_plusplus(source, k, seed, None, earlier)
    elif method == "k-means||":
        centers = parallel(source, k, seed, factor, n_rounds)
    elif method == "random" and (data := source.in_memory):
        centers = data.take(indices := np.resize(forgy_indices(data, k, seed), k))
    else:
        needs_sample = needs_memory(method) and not source.in_memory
        rows: Any = importance_sample(source, k, seed) if needs_sample else source
        if earlier is None:
            centers = METHODS[method](rows, k, seed)
        else:
            centers = CONTINUING[method](rows, k, seed, earlier)
    _warn_if_repeated(source, centers, earlier)
    if not return_indices:
        return centers.astype(dtype, copy=False)
    indices = rows_of(source, centers) if indices is None else source.places_in_x(indices)
    return centers.astype(dtype, copy=False), indices


def _usual_metric(given: Any) -> str:
    return given._metric_for(None).name if isinstance(given, Clustering) else "euclidean"


def _prepare(
    X: MatrixLike, n_clusters: int, given: Any, sample_weight: Any, n_threads: Any, metric: Metric
) -> tuple[Source, int, np.dtype[Any], Array | None]:
    """The rows, k, the dtype to return, and the given centres, which may need a wider one."""
    if isinstance(given, Clustering):
        X = select_columns(X, given.columns)
    source, k = prepare(X, n_clusters, sample_weight, n_threads, metric)
    dtype = source.dtype
    if (earlier := earlier_centers(given, source)) is not None:
        source.use_threads(n_threads, 4 * k + len(earlier))
    return source, k, dtype, earlier


def _warn_if_repeated(source: Source, centers: Array, earlier: Array | None) -> None:
    k = len(centers)
    if earlier is not None:
        both = np.concatenate([earlier, centers])
        n_new = count_distinct(Data(both), len(both)) - count_distinct(Data(earlier), len(earlier))
        warn_if_few(n_new, k, True)
    elif (n_found := count_distinct(Data(centers), k)) < k:
        check_underflow(source, centers, n_found, k)
        warn_if_few(count_distinct(source, k), k)
