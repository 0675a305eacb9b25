"""The public functions: they check what they are given, and hand over."""

import warnings
from typing import Any, Literal, overload

import numpy as np

from ._data import Data
from ._fit import count_distinct, fit
from ._kernels.small import assign_if_small
from ._measure import check_values, label
from ._options import check_choice, check_count, check_n_clusters, check_tolerance, seed_from
from ._result import Clustering, FewDistinctRowsWarning
from ._seeding import METHODS
from ._seeding.plusplus import MOST_TRIALS, plusplus
from ._types import Array, MatrixLike, RandomState


def kmeans_plusplus(
    X: MatrixLike,
    n_clusters: int,
    *,
    n_local_trials: int | None = None,
    x_squared_norms: Any = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Choose rows of X as starting centres, by k-means++.

    The first is drawn in proportion to weight, and each later one in proportion to weight times
    its squared distance from the nearest centre so far. Every draw follows that law exactly.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
    n_clusters : int
    n_local_trials : int, optional
        Draws for each centre, of which the one that lowers the cost most is kept. 1 is the
        published algorithm. The default grows with log(n_clusters), and gives better seeds.
    x_squared_norms : array of shape (n_rows,), optional
        Not used. It is accepted because scikit-learn's callers pass it.
    sample_weight : array of shape (n_rows,), optional
        A row of weight zero is never chosen.
    random_state : None, int, numpy.random.Generator or numpy.random.RandomState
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
    data, k = prepare(X, n_clusters, sample_weight, n_threads)
    if n_local_trials is not None:
        n_local_trials = check_count(n_local_trials, "n_local_trials", most=MOST_TRIALS)
    if x_squared_norms is not None and len(x_squared_norms) != data.n:
        raise ValueError(
            f"The length of x_squared_norms ({len(x_squared_norms)}) should be equal to the "
            f"length of n_samples ({data.n})"
        )
    centers, indices, found = plusplus(data, k, seed_from(random_state), n_local_trials)
    _warn_if_few(found, k)
    return centers, indices


def init_centers(
    X: MatrixLike,
    n_clusters: int,
    method: str = "k-means++",
    *,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Array:
    """Starting centres by a named method: ``"k-means++"`` or ``"random"``.

    The other parameters are those of `kmeans_plusplus`.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_columns)
    """
    check_choice(method, "method", METHODS)
    data, k = prepare(X, n_clusters, sample_weight, n_threads)
    seed = seed_from(random_state)
    if method == "k-means++":
        centers, _, found = plusplus(data, k, seed)
        _warn_if_few(found, k)
        return centers
    check_values(data)
    return METHODS[method](data, k, seed)


def kmeans(
    X: MatrixLike,
    n_clusters: int,
    *,
    init: Any = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Clustering:
    """Cluster the rows of X: seed, then run Lloyd's algorithm.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
    n_clusters : int
    init : str, array of shape (n_clusters, n_columns) or callable, default "auto"
        A method of `init_centers` ("auto" is greedy k-means++), the centres themselves, or a
        function ``init(X, n_clusters, random_state)`` that returns them.
    n_init : int, default 1
        Starts, of which the best result is kept. An array `init` is run once.
    max_iter : int, default 300
    tol : float, default 1e-4
        A run ends when no label changes, or when a step both moves the centres by at most `tol`
        times the columns' mean variance (in total squared shift) and lowers the inertia by at
        most `tol` of itself.
    sample_weight : array of shape (n_rows,), optional
        A row of weight zero gets a label, and has no other effect.
    random_state : None, int, numpy.random.Generator or numpy.random.RandomState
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
    data, k = prepare(X, n_clusters, sample_weight, n_threads)
    result, _ = fit(
        data, k, init, check_count(n_init, "n_init"), check_count(max_iter, "max_iter"),
        check_tolerance(tol), seed_from(random_state),
    )  # fmt: skip
    _warn_if_few(count_distinct(data, result), k)
    return result


@overload
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    return_distances: Literal[False] = ...,
    n_threads: int | None = ...,
) -> Array: ...
@overload
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    return_distances: Literal[True],
    n_threads: int | None = ...,
) -> tuple[Array, Array]: ...
def assign(
    X: MatrixLike,
    centers: MatrixLike,
    *,
    return_distances: bool = False,
    n_threads: int | None = None,
) -> Array | tuple[Array, Array]:
    """Label each row of X with its nearest centre, exactly; the lowest index wins a tie.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
    centers : array of shape (n_clusters, n_columns)
        Its dtype need not be that of X: neither is rounded to the other's.
    return_distances : bool, default False
    n_threads : int, optional

    Returns
    -------
    labels : ndarray of shape (n_rows,), int32
    distances : ndarray of shape (n_rows,), float64
        The squared distances to those centres, if `return_distances` is set.
    """
    plain = n_threads is None and not return_distances
    if plain and (labels := assign_if_small(X, centers)) is not None:
        return labels
    data = Data(X)
    centers = data.adopt_centers(centers)
    data.use_threads(n_threads, len(centers))
    labels, search = label(data, centers)
    if not return_distances:
        return labels
    distances = np.empty(data.n)
    search.inertia(labels, distances)
    return labels, distances


def prepare(
    X: MatrixLike, n_clusters: int, sample_weight: Any, n_threads: int | None
) -> tuple[Data, int]:
    data = Data(X, sample_weight)
    k = check_n_clusters(n_clusters, data.n)
    data.use_threads(n_threads, 4 * k)  # a fit makes several passes
    return data, k


def _warn_if_few(n_distinct: int, k: int) -> None:
    if n_distinct < k:
        warnings.warn(
            f"X has only {n_distinct} distinct rows with positive weight, fewer than "
            f"n_clusters={k}, so {k - n_distinct} of the centers are of no use",
            FewDistinctRowsWarning,
            stacklevel=3,
        )
