"""The public result of a fit, which is also the model."""

import dataclasses
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .._data.categories import Categories
from .._data.centers import centers_for
from .._data.input.columns import is_column
from .._data.input.tables import column_names, feature_names, select_columns
from .._data.input.values import check_finite
from .._data.memory import Data
from .._data.metrics import ROW_METRICS, Metric, any_metric, metric_named, with_missing
from .._data.opening import open_in_memory, open_source
from .._ops.passes import label_source
from .._util.float_mode import in_default_float_mode
from .._util.options import check_n_nearest
from .._util.pickling import PickledByPublicName
from .._util.result import computed
from .._util.types import Array, MatrixLike
from . import display
from .packed import WatchedArray, distrust, label_few_rows, label_plain_rows, own_array
from .predicting import Standardisation, label_by_matrix, ready_to_label

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(PickledByPublicName):
    """The result of a fit, and a model that labels new rows as the fit labelled its own.

    Attributes
    ----------
    centers : ndarray of shape (n_clusters, n_columns)
        In the units of X, even with ``scale=True``. They are float32 for float32, 16-bit floats,
        8-bit and bool input, and float64 otherwise. Categories and dates keep their own values.
    labels : ndarray of shape (n_rows,), int32
        Each row's nearest centre, the lowest index on a tie, unless size limits forbid it. -1 marks
        a row in no cluster: a trimmed one, one with no values, or one of zeros under the cosine
        metric. Lazy, for a Dask array. None for a model made by `from_centers`.
    inertia : float
        The weighted sum of the rows' costs at those centres, which for k-means are squared
        distances. It is in scaled units with ``scale=True``, and NaN after `from_centers`.
    sizes : ndarray of shape (n_clusters,)
        The number of rows with each label. None for a model made by `from_centers`.
    n_iter : int
        The number of iterations, counted as scikit-learn counts them.
    converged : bool
        False if `max_iter`, ``effort="fast"`` or a `progress` function ended the run first.
    metric : str or callable
        As it was passed; "manhattan" for `kmedians`, "hamming" for `kmodes` and "mixed" for
        `kprototypes`. None for a result that was pickled before version 0.3.
    columns : list or None
        The names of the columns, if X was a table or a named Series.
    column_means, column_scales : ndarray of shape (n_columns,), or None
        What ``scale=True`` standardised the columns by.
    missing : {"error", "ignore"}
        What `predict` does about missing values.
    cutoff : float or None
        With `trim`, the squared distance beyond which a row gets the label -1.
    trim, min_size, max_size, n_fixed
        The conditions of the fit. The sizes are None, or one for each cluster.
    indices : ndarray of shape (n_clusters,), or None
        For `kmedoids`, the centres' row numbers in X. A fixed centre has -1.
    gamma : float or None
        For `kprototypes`, the cost of a category that differs.
    """

    centers: Array
    labels: Array
    inertia: float
    sizes: Array
    n_iter: int
    converged: bool
    # Each default also serves the results that were pickled without that field.
    _: KW_ONLY
    metric: Any = None
    columns: list[Any] | None = None
    column_means: Array | None = None
    column_scales: Array | None = None
    missing: str = "error"
    cutoff: float | None = None
    trim: float = 0.0
    min_size: Array | None = None
    max_size: Array | None = None
    n_fixed: int = 0
    indices: Array | None = None
    gamma: float | None = None
    _categories: dict[str, Any] | None = None  # the fields of a `Categories`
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
            They are copied. A table's column names are kept. From a `Clustering`, all that its
            `predict` uses is kept.
        metric : {"euclidean", "cosine", "haversine", "manhattan"}, optional
            The default is "euclidean", or the `Clustering`'s own.
        """
        blank: dict[str, Any] = dict(labels=None, inertia=np.nan, sizes=None, n_iter=0)
        if isinstance(centers, Clustering):
            reading = centers._metric_for(metric)
            return dataclasses.replace(
                centers, **blank, centers=centers.centers.copy(), converged=False,
                metric=reading.function or reading.name, _weights=None, _inertias=None,
                _dominant=None,
            )  # fmt: skip
        reading = metric_named("euclidean" if metric is None else metric, ROW_METRICS)
        values = Data(centers, name="centers").take()
        check_finite((values,), "centers", feature_names(centers))
        if reading.coding:
            reading.coding.read_centers(values, "centers")  # checks them
        else:
            values = centers_for(reading, values, "centers")
        return cls(
            values, **blank, converged=False, metric=reading.name,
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

        Size limits do not apply to new rows. A row beyond the `cutoff` gets -1.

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
            If `return_distances` is set: the costs that `inertia` adds up, which for k-means are
            squared distances. They are in scaled units if the fit was.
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
        length = check_n_nearest(n_nearest, len(vars(self)["centers"]))
        if metric.name == "precomputed":
            assert self.indices is not None
            return label_by_matrix(X, self.indices, self.centers.shape[1], length, with_distances)
        source = open_source(select_columns(X, self.columns), None, metric, n_threads=n_threads)
        standardisation = self._standardisation
        source.use_threads(n_threads, 0)  # checks it
        if self.cutoff is None:
            found = label_few_rows(self, "centers", source, standardisation, with_distances, length)
            if found is not None:
                return found
        centers = ready_to_label(source, vars(self)["centers"], standardisation, n_threads)
        return label_source(source, centers, with_distances, length, self.cutoff)

    def _read(self, X: MatrixLike, sample_weight: Any, n_threads: Any) -> tuple[Data, Array]:
        """Rows in memory, and the centres, both as the fit's kernels read them."""
        metric, X = self._metric_for(None), select_columns(X, self.columns)
        data = open_in_memory(X, sample_weight, metric, n_threads=n_threads)
        if metric.name == "precomputed":
            return data, self.centers
        return data, ready_to_label(data, vars(self)["centers"], self._standardisation, n_threads)

    def _labels_for(self, X: MatrixLike) -> Array:
        """Size limits shaped the fit's labels, so those serve for an X of that length."""
        has_limits = self.min_size is not None or self.max_size is not None
        if has_limits and self.labels is not None and len(self.labels) == np.shape(X)[0]:
            return self.labels.copy()
        return computed(self.predict(X))

    @property
    def breaks(self) -> Array | None:
        """For one column, the boundaries between the clusters, in ascending order. Otherwise None.

        Each is halfway between two centres. Rounding may decide a value that lies on one.
        """
        if self.centers.shape[1] > 1 or self._categories or callable(self.metric):
            return None
        values = np.sort(self.centers[:, 0]).astype(np.float64)
        below, above = values[:-1], values[1:]
        middles = below / 2 + above / 2
        return np.where(middles - below > above - middles, np.nextafter(middles, -np.inf), middles)

    def _metric_for(self, given: Any) -> Metric:
        """The model's own, which a `metric` given beside it must agree with."""
        if given is not None and self.metric not in (None, given):
            any_metric(given)
            raise ValueError(
                f"metric={given!r} is not the Clustering's own, {self.metric!r}: leave it out, or "
                "pass its centers alone"
            )
        if given is None and self.metric is None:
            raise ValueError(
                "this Clustering does not record its metric, as none did before version 0.3: name "
                "it once, with Clustering.from_centers(result, metric='euclidean') or 'cosine'"
            )
        if self._categories:
            return Categories(**self._categories).metric(self.gamma)
        metric = with_missing(any_metric(given or self.metric), self.missing)
        return (
            metric if self.indices is None else dataclasses.replace(metric, reports_distances=True)
        )

    @property
    def _standardisation(self) -> Standardisation:
        """In the order in which kernels read the columns."""
        if self.column_means is None or self.column_scales is None:
            return None
        order = Categories(**self._categories).order if self._categories else slice(None)
        return self.column_means[order], self.column_scales[order]

    def _centers_by_name(self, names: list[Any] | None, option: str) -> Array:
        """The centres, for an X with these columns."""
        if names and self.columns and names != self.columns:
            raise ValueError(
                f"X must have the columns of {option}, in its order: {self.columns!r:.200}"
            )
        return self.centers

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
        centers = pd.DataFrame(self.centers, columns=labels, copy=True).infer_objects()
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
