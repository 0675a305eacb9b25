"""The public result of a fit, which is also the model."""

import dataclasses
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .._data.centers import centers_for
from .._data.input.columns import is_column
from .._data.input.tables import column_names, feature_names, select_columns
from .._data.input.values import check_finite
from .._data.memory import Data
from .._data.metrics import Metric, metric_named
from .._data.opening import open_source
from .._ops.passes import label_source
from .._util.float_mode import in_default_float_mode
from .._util.options import check_n_nearest
from .._util.pickling import PickledByPublicName
from .._util.result import computed
from .._util.types import Array, MatrixLike
from . import display
from .packed import WatchedArray, distrust, label_few_rows, label_plain_rows, own_array
from .predicting import Standardisation, ready_to_label

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(PickledByPublicName):
    """The result of a fit, and a model that labels new rows as the fit labelled its own.

    Attributes
    ----------
    centers : ndarray of shape (n_clusters, n_columns)
        In the units of X, even with ``scale=True``. They are float32 for float32, 16-bit floats,
        8-bit and bool input, and float64 otherwise.
    labels : ndarray of shape (n_rows,), int32
        Each row's nearest centre, the lowest index on a tie; -1 for a row of zeros under the
        cosine metric. Lazy, for a Dask array. None for a model made by `from_centers`.
    inertia : float
        The weighted sum of squared distances from the rows to those centres, in scaled units with
        ``scale=True``. NaN for a model made by `from_centers`.
    sizes : ndarray of shape (n_clusters,)
        The number of rows with each label. None for a model made by `from_centers`.
    n_iter : int
        The number of iterations, counted as scikit-learn counts them.
    converged : bool
        False if `max_iter`, ``effort="fast"`` or a `progress` function ended the run first.
    metric : {"euclidean", "cosine"}
        None for a result that was pickled before version 0.3.
    columns : list or None
        The names of the columns, if X was a table or a named Series.
    column_means, column_scales : ndarray of shape (n_columns,), or None
        What ``scale=True`` standardised the columns by.
    """

    centers: Array
    labels: Array
    inertia: float
    sizes: Array
    n_iter: int
    converged: bool
    # Each default also serves the results that were pickled without that field.
    _: KW_ONLY
    metric: str | None = None
    columns: list[Any] | None = None
    column_means: Array | None = None
    column_scales: Array | None = None
    _features: list[Any] | None = None  # the centres' column names, if some column holds vectors
    _weights: Array | None = None  # of each cluster
    _inertias: Array | None = None
    _dominant: tuple[Any, float] | None = None  # a column with most of the variance, and its share

    @classmethod
    @in_default_float_mode
    def from_centers(cls, centers: MatrixLike, *, metric: str | None = None) -> Clustering:
        """A model without labels, which is small to store and ready to serve.

        Parameters
        ----------
        centers : array or table of shape (n_clusters, n_columns), or Clustering
            They are copied. A table's column names are kept. From a `Clustering`, its metric,
            its columns and its scaling are kept.
        metric : {"euclidean", "cosine"}, optional
            The default is "euclidean", or the `Clustering`'s own.
        """
        blank: dict[str, Any] = dict(labels=None, inertia=np.nan, sizes=None, n_iter=0)
        if isinstance(centers, Clustering):
            return dataclasses.replace(
                centers, **blank, centers=centers.centers.copy(), converged=False,
                metric=centers._metric_for(metric).name, _weights=None, _inertias=None,
                _dominant=None,
            )  # fmt: skip
        reading = metric_named("euclidean" if metric is None else metric)
        values = Data(centers, name="centers").take()
        check_finite((values,), "centers", feature_names(centers))
        return cls(
            centers_for(reading, values, "centers"), **blank, converged=False, metric=reading.name,
            **named_columns(centers, values.shape[1]),
        )  # fmt: skip

    @overload
    def predict(
        self,
        X: MatrixLike,
        *,
        n_nearest: int | None = ...,
        return_distances: Literal[False] = ...,
        n_threads: int | None = ...,
    ) -> Array: ...
    @overload
    def predict(
        self,
        X: MatrixLike,
        *,
        n_nearest: int | None = ...,
        return_distances: Literal[True],
        n_threads: int | None = ...,
    ) -> tuple[Array, Array]: ...
    def predict(
        self,
        X: MatrixLike,
        *,
        n_nearest: int | None = None,
        return_distances: bool = False,
        n_threads: int | None = None,
    ) -> Any:
        """Label each row of X with its nearest centre, under the fit's metric and scaling.

        Parameters
        ----------
        X : array, table or sparse matrix of shape (n_rows, n_columns)
            Any form that `kmeans` takes. If both it and the fit's X are tables, their columns are
            matched by name, and extra ones are ignored. Otherwise they go by position.
        n_nearest, return_distances, n_threads
            As in `assign`.

        Returns
        -------
        labels : ndarray of shape (n_rows,) or (n_rows, n_nearest), int32
        distances : ndarray of the same shape, float64
            The squared distances, if `return_distances` is set. They are in scaled units if the
            fit was.
        """
        if n_nearest is not None:
            n_nearest = check_n_nearest(n_nearest, len(vars(self)["centers"]))
        if n_threads is None and not return_distances:
            labels = label_plain_rows(self, X, n_nearest)
            if labels is not None:
                return labels
        return self._predict(X, self._metric_for(None), n_nearest, return_distances, n_threads)

    @in_default_float_mode
    def _predict(
        self, X: MatrixLike, metric: Metric, n_nearest: Any, with_distances: bool, n_threads: Any
    ) -> Any:
        source = open_source(select_columns(X, self.columns), None, metric)
        standardisation = self._standardisation
        length = check_n_nearest(n_nearest, len(vars(self)["centers"]))
        source.use_threads(n_threads, 0)  # checks it
        found = label_few_rows(self, "centers", source, standardisation, with_distances, length)
        if found is not None:
            return found
        centers = ready_to_label(source, vars(self)["centers"], standardisation, n_threads)
        return label_source(source, centers, with_distances, length)

    @property
    def breaks(self) -> Array | None:
        """For one column, the boundaries between the clusters, in ascending order. Otherwise None.

        Each is halfway between two centres. Rounding may decide a value that lies on one.
        """
        if self.centers.shape[1] > 1:
            return None
        values = np.sort(self.centers[:, 0]).astype(np.float64)
        below, above = values[:-1], values[1:]
        middles = below / 2 + above / 2
        return np.where(middles - below > above - middles, np.nextafter(middles, -np.inf), middles)

    def _metric_for(self, given: str | None) -> Metric:
        """The model's own, which a `metric` given beside it must agree with."""
        if given is not None and self.metric not in (None, metric_named(given).name):
            raise ValueError(
                f"metric={given!r} is not the Clustering's own, {self.metric!r}: leave it out, or "
                "pass its centers alone"
            )
        if given is None and self.metric is None:
            raise ValueError(
                "this Clustering does not record its metric, as none did before version 0.3: name "
                "it once, with Clustering.from_centers(result, metric='euclidean') or 'cosine'"
            )
        return metric_named(given or self.metric)

    @property
    def _standardisation(self) -> Standardisation:
        if self.column_means is None or self.column_scales is None:
            return None
        return self.column_means, self.column_scales

    def _table(self) -> tuple[dict[str, Array], list[Any]]:
        """What is known of each cluster, and the names of the centres' columns."""
        names = self._features or self.columns or list(range(self.centers.shape[1]))
        known = {"size": self.sizes, "weight": self._weights, "inertia": self._inertias}
        summary = {}
        for name, values in known.items():
            while name in names:
                name = f"cluster_{name}"
            if values is not None:
                summary[name] = values
        return summary, names

    def to_frame(self) -> "pd.DataFrame":  # noqa: UP037  (so that help() needs no pandas)
        """A pandas DataFrame with one row for each cluster.

        It has the columns "size", "weight" and "inertia", and then the centre, under the names of
        X's columns. If X has a column with one of those names, ours is prefixed with "cluster_".
        """
        import pandas as pd

        summary, names = self._table()
        labels = pd.Index(names, tupleize_cols=False)
        centers = pd.DataFrame(self.centers, columns=labels, copy=True)
        return pd.concat([pd.DataFrame(summary), centers], axis=1).rename_axis("cluster")

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels are computed, so that a pickle holds neither X nor this package's tasks."""
        state = vars(self) | {"labels": None if self.labels is None else computed(self.labels)}
        distrust(self)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(own_array(state, "centers"))

    def __repr__(self) -> str:
        advice = display.advice(self._dominant)
        return f"<{display.headline(self)}{f'; {advice}' if advice else ''}>"

    def _repr_html_(self) -> str:
        summary, names = self._table()
        return display.clustering_html(
            display.headline(self), summary, names, self.centers, display.advice(self._dominant)
        )


# In the class's body, a dataclass would take this for the field's default.
Clustering.centers = WatchedArray("centers")  # type: ignore[assignment]


def named_columns(X: MatrixLike, d: int) -> dict[str, Any]:
    """The fields of a `Clustering` that name the d columns of X."""
    columns = column_names(X)
    if d == 1 and is_column(X) and getattr(X, "name", None) not in (None, ""):
        return {"columns": [X.name], "_features": None}
    has_vectors = columns is not None and len(columns) != d
    return {"columns": columns, "_features": feature_names(X) if has_vectors else None}
