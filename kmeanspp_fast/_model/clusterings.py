"""The public result of many fits."""

import operator
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._data.metrics import Metric
from .._data.problems import Problems
from .._ops.many import label_many
from .._util.float_mode import in_default_float_mode
from .._util.pickling import PickledByPublicName
from .._util.result import counted
from .._util.types import Array
from .clustering import Clustering


@dataclass(frozen=True, eq=False, repr=False)
class Clusterings(PickledByPublicName):
    """The result of `kmeans_many`. ``result[i]`` is the `Clustering` of problem i.

    Attributes
    ----------
    centers : ndarray of shape (n_problems, n_clusters, n_columns)
    labels : ndarray of shape (n_problems, n_rows), or list of ndarray
        A list, if the problems came in one.
    inertia, n_iter, converged : ndarray of shape (n_problems,)
    sizes : ndarray of shape (n_problems, n_clusters)
    metric, columns
        As in `Clustering`.
    """

    centers: Array
    labels: Array | list[Array]
    inertia: Array
    sizes: Array
    n_iter: Array
    converged: Array
    _: KW_ONLY
    metric: str
    columns: list[Any] | None
    _features: list[Any] | None
    _totals: Array  # [problem][weights, then inertias][cluster]

    def __len__(self) -> int:
        return len(self.centers)

    def __iter__(self) -> Iterator[Clustering]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Clustering:
        i = operator.index(number)
        return Clustering(
            self.centers[i].copy(), self.labels[i], float(self.inertia[i]), self.sizes[i],
            int(self.n_iter[i]), bool(self.converged[i]), metric=self.metric, columns=self.columns,
            _features=self._features, _weights=self._totals[i, 0], _inertias=self._totals[i, 1],
        )  # fmt: skip

    def predict(
        self,
        X: Any,
        *,
        n_nearest: int | None = None,
        return_distances: bool = False,
        n_threads: int | None = None,
    ) -> Any:
        """Label new rows for each problem, by that problem's centres.

        Parameters
        ----------
        X : array of shape (n_problems, n_rows, n_columns), or list
            As in `kmeans_many`.
        n_nearest, return_distances, n_threads
            As in `assign`.
        """
        return self._predict(X, self._metric_for(None), n_nearest, return_distances, n_threads)

    @in_default_float_mode
    def _predict(
        self, X: Any, metric: Metric, n_nearest: Any, with_distances: bool, n_threads: Any
    ) -> Any:
        problems = Problems(X, "X", self.columns)
        return label_many(problems, self.centers, metric, n_nearest, with_distances, n_threads)

    def _metric_for(self, given: str | None) -> Metric:
        return self[0]._metric_for(given)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        count, k, d = self.centers.shape
        return (
            f"<Clusterings of {counted(count, 'problem')} of {counted(d, 'column')} into "
            f"{counted(k, 'cluster')} each: total inertia {self.inertia.sum():.6g}>"
        )
