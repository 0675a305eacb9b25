"""Reading what a plot is given: the rows, and a model of them or plain labels."""

from typing import Any, NamedTuple

import numpy as np

from .._data.input.columns import column_values
from .._data.input.tables import select_columns
from .._data.memory import Data
from .._data.metrics import EUCLIDEAN, metric_named
from .._model.clustering import Clustering
from .._ops.passes import check_values
from .._selection.silhouette import as_labels
from .._util.types import Array, MatrixLike


class Labelled(NamedTuple):
    data: Data  # the model's columns, in the units of X and without its metric
    labels: Array  # from 0, or -1 for a row in no cluster
    names: list[str]  # of the clusters
    model: Clustering | None  # with the metric and the scaling; None for plain labels
    metric: str

    @property
    def members(self) -> Array:
        """The rows that are in a cluster."""
        return np.flatnonzero(self.labels >= 0)

    def as_clustered(self) -> Data:
        """The rows under the metric and the scaling, among which the distances were measured."""
        data = Data(self.data.given, metric=metric_named(self.metric))
        data.use_threads(None, data.n)
        if self.model and self.model._standardisation:
            data.standardise(*self.model._standardisation)
        return data


def read_labelled(X: MatrixLike, result: Any, metric: str | None) -> Labelled:
    model, labels = None, result
    if isinstance(result, Clustering):
        known = result.metric or EUCLIDEAN.name
        model = Clustering.from_centers(result, metric=metric or known)
        X = select_columns(X, model.columns)
    elif hasattr(result, "fit"):
        if not hasattr(result, "cluster_centers_") and hasattr(result, "predict"):
            result.predict(X)  # which says so, if it is not fitted
            raise TypeError(
                f"a {type(result).__name__} has no cluster_centers_; for a pipeline, pass "
                "pipeline[:-1].transform(X) and pipeline[-1]"
            )
        labels = result.predict(X) if hasattr(result, "predict") else result.labels_
        if hasattr(result, "cluster_centers_"):
            own = metric or getattr(result, "metric", None)
            model = Clustering.from_centers(result.cluster_centers_, metric=own)
    elif isinstance(result, str | dict) or not hasattr(result, "__len__"):
        raise TypeError(
            "result must be a Clustering, a fitted estimator or a label for each row, but is a "
            f"{type(result).__name__}"
        )
    data = Data(X)
    data.use_threads(None, data.n)
    check_values(data)
    if model is None:
        labels, names = _numbered(labels, data.n)
    else:
        labels = model.predict(data.given) if labels is result else labels
        labels = as_labels(labels, data.n).astype(np.int32)
        names = list(map(str, range(len(model.centers))))
    reading = model._metric_for(None) if model else metric_named(metric or EUCLIDEAN.name)
    if reading.normalize:
        labels[~data.find_directions()] = -1
    if labels.max() < 0:
        raise ValueError("no row of X is in a cluster")
    return Labelled(data, labels, names, model, reading.name)


def _numbered(given: Any, n_rows: int) -> tuple[Array, list[str]]:
    """Labels from 0, and what the user called each. Negative integers mean no cluster."""
    codes, values = as_labels(given, n_rows), column_values(given, "labels")
    present, firsts, labels = np.unique(codes, return_index=True, return_inverse=True)
    n_negative = np.count_nonzero(present < 0)
    names = [str(name) for name in values[firsts[n_negative:]]]
    return np.maximum(labels - n_negative, -1).astype(np.int32), names
