"""The public functions for k-medians, k-modes and k-prototypes, which share k-means' loop."""

import dataclasses
from typing import Any

import numpy as np

from .._data.categories import read_categories
from .._data.input.kinds import CATEGORY
from .._data.input.tables import check_weights_index, is_lazy_table, select_columns
from .._data.memory import Data
from .._data.metrics import MANHATTAN
from .._data.opening import coded_rows, in_memory
from .._fit.conditions import check_gaps
from .._fit.describing import Describer, standardise
from .._fit.plan import EFFORTS, Plan, make_plan
from .._fit.setup import fit_and_warn, prepare, ready
from .._model.clustering import Clustering
from .._ops.dispatch import convert_once
from .._ops.moments import column_moments
from .._util.float_mode import in_default_float_mode
from .._util.options import check_choice, check_tolerance
from .._util.progress import ProgressOption
from .._util.types import MatrixLike, RandomState


@in_default_float_mode
def kmedians(
    X: MatrixLike,
    n_clusters: int,
    *,
    init: Any = "auto",
    effort: str = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    scale: bool = False,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Clustering:
    """Cluster by Manhattan distance, around medians, which a few wild values hardly move.

    A centre has the weighted median of each column. Where the weight divides exactly in two, that
    is halfway between the two middle values. The inertia is the weighted sum of the distances.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
        The rows, in memory or in a memory map. It is never changed.
    init : str, array of shape (n_clusters, n_columns), Clustering or callable, default "auto"
        As in `kmeans`. "auto" and "k-means++" draw rows in proportion to their Manhattan distance.
    effort : {"auto", "fast", "standard", "best"}, default "auto"
        As in `kmeans`. "auto" is "best" if rows x columns x clusters is at most 300,000.
    n_clusters, n_init, max_iter, tol, scale, progress, sample_weight, random_state, n_threads
        As in `kmeans`.

    Returns
    -------
    Clustering
    """
    X, init = _matched(X, init, "manhattan")
    plan = _plan(init, effort, n_init, max_iter, tol)
    source, k = prepare(X, n_clusters, sample_weight, n_threads, MANHATTAN)
    in_memory(source, "kmedians").is_filled_in = True
    standardisation = standardise(source, scale, init)
    done = fit_and_warn(source, k, plan, effort, random_state, progress)
    return Describer(source, standardisation)(done)


@in_default_float_mode
def kmodes(
    X: MatrixLike,
    n_clusters: int,
    *,
    init: Any = "auto",
    effort: str = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Clustering:
    """Cluster categories by the number of columns that differ, around modes (Huang 1998).

    A missing value is left out of the distance. Of categories with the same weight, the mode is the
    first in sorted order: numbers ascending, and then text by its code points.

    Parameters
    ----------
    X : array or table of shape (n_rows, n_columns)
        Every column holds categories: text, booleans, numbers or dates. It is never changed.
    init : str, array or table of shape (n_clusters, n_columns), Clustering or callable
        As in `kmeans`. The default, "auto", is k-means on a column for each common category.
    effort : {"auto", "fast", "standard", "best"}, default "auto"
        As in `kmedians`.
    n_clusters, n_init, max_iter, progress, sample_weight, random_state, n_threads
        As in `kmeans`.

    Returns
    -------
    Clustering
        Its centres hold the original values.
    """
    X, init = _matched(X, init, "hamming")
    plan = _plan(init, effort, n_init, max_iter, 0.0)
    data, k = _open_table(X, n_clusters, init, None, None, sample_weight, n_threads)
    done = fit_and_warn(data, k, plan, effort, random_state, progress)
    return Describer(data, None, missing="ignore")(done)


@in_default_float_mode
def kprototypes(
    X: MatrixLike,
    n_clusters: int,
    *,
    categorical: Any = None,
    gamma: float | None = None,
    scale: bool = True,
    init: Any = "auto",
    effort: str = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Clustering:
    """Cluster a table as it comes, with its numbers, dates, categories and gaps (Huang 1998).

    A row's cost is its squared distance on the numbers, plus `gamma` for each category that
    differs. Missing values are left out. A centre has the means of the numbers, and the modes of
    the categories, as in `kmodes`.

    Parameters
    ----------
    X : table or array of shape (n_rows, n_columns)
        Text, booleans and categorical columns are categories. Dates and durations are numbers, in
        seconds. Text with a different value in nine rows of ten is refused, as an identifier.
    categorical : list of names or of column numbers, or a mask, optional
        Further columns that hold categories, such as integer codes.
    gamma : float, optional
        The default is the mean variance of the numeric columns, which is 1 if they are scaled.
    scale : bool, default True
        Whether to standardise the numeric columns, as in `kmeans`.
    init, effort
        As in `kmodes`.
    n_clusters, n_init, max_iter, tol, progress, sample_weight, random_state, n_threads
        As in `kmeans`.

    Returns
    -------
    Clustering
        Its centres hold the original values. Dates are in UTC, without a time zone.
    """
    X, init = _matched(X, init, "mixed")
    plan = _plan(init, effort, n_init, max_iter, tol)
    if gamma is None and isinstance(init, Clustering):
        gamma = init.gamma
    gamma = None if gamma is None else check_tolerance(gamma, "gamma")
    data, k = _open_table(X, n_clusters, init, categorical, 1.0, sample_weight, n_threads)
    check_gaps(data)
    standardisation = standardise(data, scale, init)
    if gamma is None:
        gamma = 1.0 if standardisation else _mean_variance(data)
    data.metric = dataclasses.replace(data.metric, gamma=gamma)
    done = fit_and_warn(data, k, plan, effort, random_state, progress)
    return Describer(data, standardisation, missing="ignore", gamma=gamma)(done)


def _plan(init: Any, effort: str, n_init: int, max_iter: int, tol: float) -> Plan:
    check_choice(effort, "effort", ("auto", *EFFORTS))
    return make_plan(init, n_init, max_iter, tol, "standard", "lloyd")


def _matched(X: MatrixLike, init: Any, metric: str) -> tuple[MatrixLike, Any]:
    """A `Clustering` chooses X's columns. One from another method gives only its centres."""
    if not isinstance(init, Clustering):
        return X, init
    return select_columns(X, init.columns), init if init.metric == metric else init.centers


def _open_table(
    X: MatrixLike,
    n_clusters: int,
    init: Any,
    categorical: Any,
    gamma: float | None,
    sample_weight: Any,
    n_threads: int | None,
) -> tuple[Data, int]:
    """Without a `gamma`, every column holds categories."""
    check_weights_index(X, sample_weight)
    X = X.compute() if is_lazy_table(X) else X
    if categorical is None and isinstance(init, Clustering) and init._categories:
        categorical = [kind == CATEGORY for kind in init._categories["kinds"]]
    categories, parts = read_categories(X, categorical, has_numbers=gamma is not None)
    data = coded_rows(X, parts, sample_weight, categories.metric(gamma))
    data.use_threads(n_threads, 100)
    convert_once(data)
    return ready(data, n_clusters, n_threads)


def _mean_variance(data: Data) -> float:
    """Of the numeric columns that vary; 1 if none does."""
    deviations = column_moments(data).deviations[: data.n_numeric]
    if not (deviations := deviations[deviations > 0]).size:
        return 1.0
    with np.errstate(over="ignore"):
        return min(float(np.square(deviations).mean()), 1e300)
