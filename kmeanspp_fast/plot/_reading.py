"""Reading what a plot is given: the rows, and a model of them or plain labels."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from .._data.categories import Categories
from .._data.input.columns import column_values
from .._data.input.tables import feature_names, select_columns
from .._data.memory import Data
from .._data.metrics import EUCLIDEAN, ROW_METRICS, metric_named
from .._data.opening import open_in_memory
from .._model.clustering import Clustering
from .._ops.completing import Embedding, like, take_completed
from .._ops.passes import check_values
from .._selection.silhouette import as_labels
from .._util.types import Array, MatrixLike

SHARED_OPTIONS = ("missing", "min_size", "max_size")  # of `KMeans` and `Clustering`


class Labelled(NamedTuple):
    """For drawing, a gap has its centre's value, and each common category has a column."""

    data: Data  # the model's columns, in the units of X and without its metric
    features: list[Any] | None  # the names of those columns
    labels: Array  # from 0, or -1 for a row in no cluster
    names: list[str]  # of the clusters
    model: Clustering | None  # None for plain labels, or if its centres are not points among `data`
    clustered: Data  # the rows under the metric and the scaling, with their gaps and categories
    plain: Data  # the same as plain numbers

    @property
    def members(self) -> Array:
        """The rows that are in a cluster."""
        return np.flatnonzero(self.labels >= 0)

    @property
    def metric(self) -> str:
        return self.clustered.metric.name


def read_labelled(X: MatrixLike, result: Any, metric: str | None) -> Labelled:
    model, labels = _model_and_labels(X, getattr(result, "model_", result), metric)
    if model is None:
        clustered = open_in_memory(X, None, metric_named(metric or "euclidean", ROW_METRICS))
        labels, names = _numbered(labels, clustered.n)
    else:
        X, names = select_columns(X, model.columns), list(map(str, range(len(model.centers))))
        clustered, centers = model._read(X, None, None)
        labels = as_labels(labels, clustered.n).astype(np.int32)
    clustered.use_threads(None, clustered.n)
    reading, plain = clustered.metric, clustered
    if reading.name == "cosine":
        labels[~clustered.find_usable()] = -1
    if reading.skips_gaps:
        assert model
        fills = np.vstack([centers, np.sort(centers, axis=0)[len(centers) // 2]])
        plain = like(clustered, take_completed(clustered, np.arange(clustered.n), fills[labels]))
        data, features = _spelled_out(plain, clustered, model)
        plain = Embedding(plain).data
    else:
        data, features = Data(X), feature_names(X)
    data.use_threads(None, data.n)
    check_values(data)
    if labels.max() < 0:
        raise ValueError("no row of X is in a cluster")
    if reading.name not in ROW_METRICS:
        model = None
    plain = plain if reading.name == "cosine" else plain.read_by(EUCLIDEAN)
    return Labelled(data, features, labels, names, model, clustered, plain)


def _model_and_labels(X: MatrixLike, result: Any, metric: Any) -> tuple[Clustering | None, Any]:
    if isinstance(result, Clustering):
        model = (
            result
            if result.metric
            else Clustering.from_centers(result, metric=metric or "euclidean")
        )
        model._metric_for(metric)
        return model, model._labels_for(X)
    if hasattr(result, "fit"):
        if not hasattr(result, "cluster_centers_") and hasattr(result, "predict"):
            result.predict(X)  # which says so, if it is not fitted
            raise TypeError(
                f"a {type(result).__name__} has no cluster_centers_; for a pipeline, pass "
                "pipeline[:-1].transform(X) and pipeline[-1]"
            )
        labels = result.predict(X) if hasattr(result, "predict") else result.labels_
        if not hasattr(result, "cluster_centers_"):
            return None, labels
        own = metric or getattr(result, "metric", None)
        model = Clustering.from_centers(result.cluster_centers_, metric=own)
        shared = {name: getattr(result, name, getattr(model, name)) for name in SHARED_OPTIONS}
        shared["labels"] = getattr(result, "labels_", None)
        model = dataclasses.replace(model, **shared)
        has_limits = model.min_size is not None or model.max_size is not None
        return model, model._labels_for(X) if has_limits else labels
    if isinstance(result, str | dict) or not hasattr(result, "__len__"):
        raise TypeError(
            "result must be a Clustering, a fitted estimator or a label for each row, but is a "
            f"{type(result).__name__}"
        )
    return None, result


def _spelled_out(filled: Data, clustered: Data, model: Clustering) -> tuple[Data, list[Any] | None]:
    """In the units of X, with a 0 or a 1 for each category; and the names of those columns."""
    rows = clustered.scaling.undo(filled.take()) if clustered.scaling else filled.take()
    if not isinstance(coding := clustered.metric.coding, Categories):
        return Data(rows), feature_names(clustered.given)
    spelled = Embedding(like(filled, rows).read_by(coding.metric(gamma=2.0)))
    columns = [(model.columns or range(filled.d))[j] for j in coding.order]
    features = columns[: filled.n_numeric]
    for column, codes, levels in zip(
        columns[filled.n_numeric :], spelled.levels, coding.levels, strict=True
    ):
        features += [f"{column} = {levels[code]}" for code in codes]
    return spelled.data, features


def _numbered(given: Any, n_rows: int) -> tuple[Array, list[str]]:
    """Labels from 0, and what the user called each. Negative integers mean no cluster."""
    codes, values = as_labels(given, n_rows), column_values(given, "labels")
    present, firsts, labels = np.unique(codes, return_index=True, return_inverse=True)
    n_negative = np.count_nonzero(present < 0)
    names = [str(name) for name in values[firsts[n_negative:]]]
    return np.maximum(labels - n_negative, -1).astype(np.int32), names
