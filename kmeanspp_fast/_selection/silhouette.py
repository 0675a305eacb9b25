"""Rousseeuw (1987), *Silhouettes: a graphical aid to the interpretation and validation of cluster
analysis*."""

from typing import Any

import numpy as np

from .._data.input.columns import column_values
from .._data.input.tables import check_weights_index
from .._data.memory import Data
from .._data.metrics import PLAIN_METRICS, any_metric
from .._data.opening import open_in_memory
from .._kernels.pairwise.all_pairs import Term
from .._model.clustering import Clustering
from .._ops.all_pairs import cluster_means
from .._ops.dispatch import arrange
from .._ops.passes import check_values
from .._util.float_mode import in_default_float_mode
from .._util.options import check_count, seed_from
from .._util.types import Array, MatrixLike, RandomState
from .stratified import sample_by_labels

SAMPLE_ROWS = 10_000  # where a silhouette is one of many, or is only drawn


@in_default_float_mode
def silhouette_score(
    X: MatrixLike,
    labels: Any,
    *,
    sample_size: int | None = None,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: Any = None,
    n_threads: int | None = None,
) -> float:
    """The mean silhouette, from -1 to 1: how much nearer rows are to their own cluster than to the
    next.

    It is exact, and takes time in proportion to the rows squared, but memory only to the rows.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
        The rows, which are loaded into memory unless they are a memory map.
    labels : array of shape (n_rows,), or Clustering
        Numbers or strings, with from 2 to n_rows - 1 different values. A `Clustering` labels X,
        and brings its metric and scaling. Its rows in no cluster are left out, and each missing
        value is taken from a similar row.
    sample_size : int, optional
        Use only about this many rows, drawn by `random_state`. Every cluster gives at least two,
        and their weights stand for the rows left out.
    sample_weight : array of shape (n_rows,), optional
        A whole number counts as that many copies of its row.
    metric : str or callable, optional
        As in `kmedoids`. With "cosine", rows of zeros are left out.
    random_state, n_threads
        As in `kmeans`.

    Returns
    -------
    float
    """
    check_weights_index(X, sample_weight)
    size = None if sample_size is None else check_count(sample_size, "sample_size")
    seed = seed_from(random_state)
    if isinstance(labels, Clustering):
        model = labels if labels.metric else Clustering.from_centers(labels, metric=metric)
        model._metric_for(metric)
        data, labels = members_of(model._read(X, sample_weight, n_threads)[0], model._labels_for(X))
    else:
        reading = any_metric("euclidean" if metric is None else metric)
        data = open_in_memory(X, sample_weight, reading, n_threads=n_threads)
        labels = as_labels(labels, data.n)
    data.use_threads(n_threads, data.n)
    size = size or data.n
    if 2 * size >= data.n and data.metric.name in PLAIN_METRICS:
        arrange(data, 2, is_fit=True)
    data = data.without_unusable_rows()
    if data.is_kept is not None:
        labels = labels[data.is_kept]
    present = data.present_rows()
    n_labels = len(np.unique(labels[present]))
    if not 2 <= n_labels < len(present):
        raise ValueError(
            f"a silhouette needs from 2 to n_rows - 1 different labels, but {len(present)} rows "
            f"have {n_labels}"
        )
    if size < len(present) or data.metric.function:
        check_values(data)
    if size >= len(present):
        return mean_silhouette(data, labels)
    numbers = np.unique(labels, return_inverse=True)[1]
    return mean_silhouette(*sample_by_labels(data, numbers, size, seed))


def members_of(data: Data, labels: Array) -> tuple[Data, Array]:
    """The rows that are in a cluster, and their labels."""
    if labels.min() >= 0:
        return data, labels
    if not (members := np.flatnonzero(labels >= 0)).size:
        raise ValueError("no row of X is in a cluster")
    return data.subset(members), labels[members]


def as_labels(labels: Any, n_rows: int) -> Array:
    """Integers that keep the order of the user's labels."""
    values = column_values(labels, "labels")
    if values.shape != (n_rows,):
        raise ValueError(
            f"labels has shape {values.shape}, but must have one value for each row of X: "
            f"({n_rows},)"
        )
    if values.dtype.kind in "iub":
        return values
    if values.dtype.kind == "O":
        missing = np.array([v is None or type(v).__name__ == "NAType" or v != v for v in values])
        values = values.astype(str)
    else:
        missing = values != values
    if np.any(missing):
        raise ValueError(f"labels has a missing value at row {np.argmax(missing)}")
    return np.unique(values, return_inverse=True)[1]


def mean_silhouette(data: Data, labels: Array, copies: Array | None = None) -> float:
    """NaN if there is only one cluster."""
    rows, values = silhouettes(data, labels, copies)
    return float(np.average(values, weights=data.weights_of(rows)))


def silhouettes(data: Data, labels: Array, copies: Array | None = None) -> tuple[Array, Array]:
    """The rows with weight, by label, and the silhouette of each. A row alone scores 0.

    For a sample, `copies` are the weights that its rows had in the whole.
    """
    present = data.present_rows()
    rows = present[np.argsort(labels[present], kind="stable")]
    ordered = labels[rows]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    if len(starts) < 3:
        return rows, np.full(len(rows), np.nan)
    part = data.subset(rows)
    own, other = cluster_means(
        part, starts, Term.SQUARE if data.metric.normalize else Term.DISTANCE
    )
    # A row is not its own neighbour, though its copies are.
    weights = part.weights_of(np.arange(part.n))
    totals = np.add.reduceat(weights, starts[:-1]).repeat(np.diff(starts))
    with np.errstate(all="ignore"):
        copies = weights * part.weight_unit if copies is None else copies[rows]
        own *= totals / (totals - weights / np.maximum(copies, 1))
        return rows, np.nan_to_num((other - own) / np.maximum(own, other))
