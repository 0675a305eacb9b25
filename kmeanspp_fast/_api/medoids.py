"""The public function for k-medoids."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.centers import as_read
from .._data.input.tables import check_weights_index, select_columns
from .._data.memory import Data
from .._data.metrics import any_metric
from .._data.opening import open_in_memory
from .._fit.conditions import read_fixed
from .._fit.describing import Describer, standardise
from .._fit.finishing import measured, with_distances
from .._fit.medoids import fit_medoids
from .._fit.plan import EFFORTS, Conditions, make_plan
from .._fit.setup import ready, warn_if_few
from .._model.clustering import Clustering
from .._model.predicting import label_by_matrix
from .._ops.passes import check_values, cost_table
from .._seeding.given import given_centers
from .._util.float_mode import in_default_float_mode
from .._util.options import check_choice, seed_from
from .._util.progress import ProgressOption, open_progress
from .._util.types import Array, MatrixLike, RandomState

MAX_SMALL_JOB = 2_000_000  # pairs of rows, up to which the best effort is the default


@in_default_float_mode
def kmedoids(
    X: MatrixLike,
    n_clusters: int,
    *,
    metric: str | Callable[[Array, Array], float] | None = None,
    init: Any = "auto",
    fixed: MatrixLike = None,
    effort: str = "auto",
    n_init: int = 1,
    max_iter: int = 300,
    scale: bool = False,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Clustering:
    """Cluster around rows of X, by the sum of distances, without a matrix of them all.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
        The rows, which are loaded unless they are a memory map. It is never changed. With
        "precomputed", X[i, j] is the distance from row i to row j.
    metric : {"euclidean", "manhattan", "cosine", "haversine", "precomputed"} or callable
        The default is "euclidean". The cosine distance is 1 - cos, and that of "haversine" is in
        kilometres. A function takes two rows, and returns their distance.
    init : {"auto", "k-means++", "random"}, row numbers, centres or Clustering, default "auto"
        "auto" takes the rows nearest to the centres of a quick k-means, or is "k-means++" for a
        matrix or a function. Centres are replaced by the rows nearest to them.
    fixed : array or table of shape (n_fixed, n_columns), or Clustering, optional
        The first centres, which never move and need not be rows. With "precomputed", row numbers.
    effort : {"auto", "fast", "standard", "best"}, default "auto"
        "best" ends only when no swap of a medoid for another row lowers the cost, which takes time
        in proportion to the rows squared. The others try the likeliest rows. "auto" is "best" for
        up to 1,414 rows, unless the metric is a function, and otherwise "standard".
    max_iter : int, default 300
        The most sweeps over the candidates.
    n_clusters, n_init, scale, progress, sample_weight, random_state, n_threads
        As in `kmeans`.

    Returns
    -------
    Clustering
        Its `indices` are the centres' row numbers, and its `inertia` is the sum of distances.
    """
    check_choice(effort, "effort", ("auto", *EFFORTS))
    check_weights_index(X, sample_weight)
    if isinstance(init, Clustering):
        X, metric = select_columns(X, init.columns), init.metric if metric is None else metric
    reading = any_metric("euclidean" if metric is None else metric)
    reading = dataclasses.replace(reading, reports_distances=True)
    is_matrix = reading.name == "precomputed"
    whole = open_in_memory(X, sample_weight, reading, n_threads=n_threads)
    data, k = ready(whole, n_clusters, n_threads)
    check_values(data)
    given = _row_numbers(fixed, data, "fixed", k) if is_matrix else read_fixed(fixed, data, k)
    if is_matrix and scale:
        raise ValueError("scale=True does not combine with metric='precomputed'")
    standardisation = standardise(data, scale, init)
    read = given if is_matrix or given is None else as_read(data, given)
    n_fixed = 0 if given is None else len(given)
    if effort == "auto":
        effort = "best" if data.n**2 <= MAX_SMALL_JOB and not reading.function else "standard"
    plan = make_plan(_read_init(init, data, k, n_fixed), n_init, max_iter, 0, effort, "lloyd")
    with open_progress(progress) or contextlib.nullcontext() as reporter:
        found = fit_medoids(
            data, k, plan._replace(progress=reporter), read, seed_from(random_state)
        )

    indices = np.concatenate([found.indices[:n_fixed], data.places_in_x(found.indices[n_fixed:])])
    centers = Data(X).take(indices.clip(0))
    if is_matrix:
        labels, distances = label_by_matrix(data.matrix[0], indices, data.n, None, True)
        done = with_distances(data, centers, labels.copy(), distances.copy(), 0.0)
    else:
        if given is not None:
            centers = np.concatenate([given, centers[n_fixed:]])
        done = measured(data, as_read(data, centers.astype(data.dtype)), Conditions())
    if not done.result.inertia:
        warn_if_few(k - done.weights[n_fixed:].count(0), k)
    done = done.with_fields(
        centers=centers, labels=data.spread(done.result.labels), n_iter=found.n_sweeps,
        converged=found.converged,
    )  # fmt: skip
    return Describer(data, standardisation, indices=indices, n_fixed=n_fixed)(done)


def _row_numbers(given: Any, data: Data, name: str, most: int) -> Array | None:
    """As places among the data's rows."""
    rows = np.asarray(given.indices if isinstance(given, Clustering) else given)
    if given is None or not rows.size:
        return None
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"with metric='precomputed', {name} must be a list of row numbers")
    usable = data.places_in_x(np.arange(data.n))
    if not (is_valid := np.isin(rows, usable)).all():
        raise ValueError(f"{name} has {rows[is_valid.argmin()]}, which is no usable row of X")
    if len(rows) > most:
        raise ValueError(f"{name} has {len(rows)} rows, but n_clusters leaves room for {most}")
    return np.asarray(usable.searchsorted(rows))


def _read_init(init: Any, data: Data, k: int, n_fixed: int) -> Any:
    """A name, or a row for each medoid that is not fixed."""
    if isinstance(init, str) or callable(init):
        check_choice(init, "init", ("auto", "k-means++", "random"))
        return init
    count = len(getattr(init, "centers", init))
    if count not in (k, k - n_fixed):
        raise ValueError(f"init has {count} centers, but there are {k} clusters")
    is_numbers = not isinstance(init, Clustering) and np.ndim(init) == 1
    if data.metric.name == "precomputed" or (is_numbers and np.asarray(init).dtype.kind in "iu"):
        rows = _row_numbers(init, data, "init", k)
        return np.empty(0, np.intp) if rows is None else rows[count - (k - n_fixed) :]
    centers = given_centers(init, data, count)[count - (k - n_fixed) :]
    present = data.subset(data.present_rows())
    nearest = [cost_table(present, center[None]).argmin() for center in centers]
    return data.present_rows()[np.array(nearest, np.intp)]
