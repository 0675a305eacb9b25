"""MiniBatchKMeans."""

from typing import Any, Self

import numpy as np

from .._data.centers import adopt_centers
from .._data.memory import Data
from .._data.source import NO_CLUSTER, NoUsableRowError
from .._fit import minibatch
from .._kernels.update.totals import mean_variance
from .._ops.dispatch import arrange
from .._ops.passes import check_values, label_and_cost, overall_mean
from .._util.float_mode import in_default_float_mode
from .._util.options import check_count, check_flag, check_tolerance, later_seed, warn
from .._util.types import MatrixLike, RandomState
from ._base import CentersEstimator, warn_if_few


class MiniBatchKMeans(CentersEstimator):
    """k-means on random batches, with the interface of `sklearn.cluster.MiniBatchKMeans`.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, metric, n_threads
        As in `KMeans`.
    max_iter : int, default 100
        Limits the batches, to as many rows as this number of passes over X would read.
    batch_size : int, default 1024
        The number of rows that are drawn for each step.
    compute_labels : bool, default True
        Whether to label all rows at the end. Without, `inertia_` is an estimate.
    tol : float, default 0
        If positive, a fit ends once a batch moves the centres by at most this times the columns'
        mean variance, in total squared shift.
    max_no_improvement : int or None, default 10
        A fit ends after this many batches without a new low in the smoothed inertia.
    init_size : int, optional
        The number of rows that the starting centres are chosen from. The default is three
        batches, or 3 * n_clusters if three batches have fewer rows than there are clusters.
    n_init : "auto" or int, default "auto"
        The sets of starting centres, of which the best is used.
        "auto" is 3 for "random" or a callable, else 1.
    reassignment_ratio : float, default 0.01
        A centre that has taken in less than this share of the fullest one's weight is moved.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_features_in_, feature_names_in_
        As in `KMeans`.
    n_iter_ : int
        The rows in all the batches, divided by the rows of X and rounded up.
    n_steps_ : int
        The number of batches.
    """

    n_steps_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: RandomState = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads

    @in_default_float_mode
    def fit(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        data, k, described = self._rows_to_fit(X, sample_weight, in_memory=True)
        arrange(data, k, is_fit=True)
        tol, patience = check_tolerance(self.tol), self.max_no_improvement
        batch_size, seed = self._batch_rows(data), self._seed()
        stream = self._start(data, k, self._count_starts(3), seed)
        if not check_flag(self.compute_labels, "compute_labels"):
            check_values(data)
        n_steps, row_cost = minibatch.run(
            data,
            stream,
            batch_size=batch_size,
            most_steps=check_count(self.max_iter, "max_iter") * data.n // batch_size,
            least_shift=tol and tol * mean_variance(overall_mean(data)[1]),
            patience=None if patience is None else check_count(patience, "max_no_improvement", 0),
            starved_share=self._starved_share(),
            seed=seed,
            log=self._log(),
        )
        warn_if_few(minibatch.fill_empty_clusters(data, stream), k)
        fitted = {"inertia_": row_cost * data.total_weight * data.weight_unit}
        fitted |= self._fitted(data, stream, seed, n_steps)
        self._finish(described, **fitted, n_iter_=-(-n_steps * batch_size // data.n))
        return self

    @in_default_float_mode
    def partial_fit(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, on all the rows of X. The first call also seeds."""
        first = not self.__sklearn_is_fitted__()
        if first:
            data, k, described = self._rows_to_fit(X, sample_weight, in_memory=True)
            seed, n_steps = self._seed(), 1
            stream = self._start(data, k, self._count_starts(1), seed)
            dtype = data.dtype
        else:
            data, centers = self._with_centers(X, sample_weight, in_memory=True)
            try:
                data = data.without_unusable_rows()
            except NoUsableRowError:  # the batch changes no centre
                if self.compute_labels:
                    self.labels_, self.inertia_ = NO_CLUSTER.repeat(data.n), 0.0
                return self
            seed, n_steps, dtype = self._stream_seed, self.n_steps_ + 1, self.cluster_centers_.dtype
            stream = minibatch.Stream(centers.copy(), self._counts.copy(), self._unchecked_rows)
        minibatch.Stepper(data, stream, self._starved_share()).step(later_seed(seed, n_steps))
        stream.centers = stream.centers.astype(dtype, copy=False)
        if not np.isfinite(stream.centers).all():
            raise ValueError(f"X or sample_weight is too large for the centers' dtype, {dtype}")
        fitted = self._fitted(data, stream, seed, n_steps)
        if first:
            self._finish(described, **fitted)
        else:
            for name, value in fitted.items():
                setattr(self, name, value)
        return self

    def _batch_rows(self, data: Data) -> int:
        return min(check_count(self.batch_size, "batch_size"), data.n)

    def _starved_share(self) -> float:
        return check_tolerance(self.reassignment_ratio, "reassignment_ratio")

    def _start(self, data: Data, k: int, n_init: int, seed: int) -> minibatch.Stream:
        size = 3 * self._batch_rows(data)
        if self.init_size is not None:
            size = check_count(self.init_size, "init_size")
            if size < k:
                message = f"init_size={size} should be larger than n_clusters={k}; using {3 * k}"
                warn(message, RuntimeWarning)
        return minibatch.start(data, k, self.init, n_init, size if size >= k else 3 * k, seed)

    def _fitted(
        self, data: Data, stream: minibatch.Stream, seed: int, n_steps: int
    ) -> dict[str, Any]:
        fitted = {
            "cluster_centers_": stream.centers,
            "n_steps_": n_steps,
            "_counts": stream.counts,
            "_unchecked_rows": stream.rows_since_relocation,
            "_stream_seed": seed,
        }
        if self.compute_labels:
            centers = adopt_centers(data, stream.centers)
            labels, cost = label_and_cost(data, centers)
            fitted["labels_"] = data.spread(labels)
            fitted["inertia_"] = cost * data.weight_unit
        return fitted
