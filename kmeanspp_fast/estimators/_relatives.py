"""The estimators for the relatives of k-means. Each calls its function, and keeps the result."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from .._api.medoids import kmedoids
from .._api.relatives import kmedians, kmodes, kprototypes
from .._data.input.dense import check_shape
from .._data.input.weights import as_weights
from .._model.clustering import Clustering
from .._model.predicting import medoid_columns
from .._ops.passes import distances_of
from .._util.float_mode import in_default_float_mode
from .._util.progress import ProgressOption
from .._util.types import Array, MatrixLike, RandomState
from ._base import Clusterer, or_global_state


class RelativeEstimator(Clusterer):
    _function: Callable[..., Clustering]

    def fit(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        X, described = _as_matrix(X), BaseEstimator()
        validate_data(described, X, skip_check_array=True)
        options = self.get_params(deep=False) | {"random_state": or_global_state(self.random_state)}
        self.model_ = self._function(X, sample_weight=sample_weight, **options)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(described))
        self.labels_, self.inertia_ = self.model_.labels, self.model_.inertia
        self.n_iter_ = self.model_.n_iter
        return self

    @property
    def cluster_centers_(self) -> Array:
        return self.model_.centers

    def predict(self, X: MatrixLike) -> Array:
        """Each row's nearest centre."""
        X = self._checked(X)
        return self.model_.predict(X, n_threads=self.n_threads)

    @in_default_float_mode
    def transform(self, X: MatrixLike) -> Any:
        """Each row's distance to each centre. For `KPrototypes`, that is the root of its cost."""
        X, model = self._checked(X), self.model_
        if model.metric == "precomputed":
            assert model.indices is not None
            return medoid_columns(X, model.indices, self.n_features_in_)
        return distances_of(*model._read(X, None, self.n_threads))

    def score(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the rows' costs at their nearest centres."""
        X = self._checked(X)
        costs = self.model_.predict(X, return_distances=True, n_threads=self.n_threads)[1]
        weights = 1 if sample_weight is None else as_weights(sample_weight, len(costs))
        return -float(np.sum(costs * weights))

    def _checked(self, X: MatrixLike) -> MatrixLike:
        check_is_fitted(self)
        return validate_data(self, _as_matrix(X), reset=False, skip_check_array=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        reads_categories = self._function in (kmodes, kprototypes)
        tags.input_tags.sparse = not reads_categories
        tags.input_tags.allow_nan = reads_categories
        tags.transformer_tags.preserves_dtype = [] if reads_categories else ["float64", "float32"]
        return tags


def _as_matrix(X: MatrixLike) -> MatrixLike:
    """As in scikit-learn, a vector is refused."""
    if not hasattr(X, "shape"):
        X = np.array(X, object) if isinstance(X, list | tuple) else np.asarray(X)
    check_shape(tuple(X.shape), "X", X)
    return X


class KMedians(RelativeEstimator):
    """k-medians as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters, init, effort, n_init, max_iter, tol, scale
        As in `kmedians`.
    progress, random_state, n_threads
        As in `kmedians`.

    Attributes
    ----------
    model_ : Clustering
        What `kmedians` returned.
    cluster_centers_, labels_, inertia_, n_iter_
        Its fields, under scikit-learn's names.
    """

    _function = staticmethod(kmedians)

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        effort: str = "auto",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        scale: bool = False,
        progress: ProgressOption = False,
        random_state: RandomState = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.effort = effort
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.scale = scale
        self.progress = progress
        self.random_state = random_state
        self.n_threads = n_threads


class KMedoids(RelativeEstimator):
    """k-medoids as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters, metric, fixed, init, effort, n_init, max_iter
        As in `kmedoids`.
    scale, progress, random_state, n_threads
        As in `kmedoids`.

    Attributes
    ----------
    model_ : Clustering
        What `kmedoids` returned.
    cluster_centers_, labels_, inertia_, n_iter_, medoid_indices_
        Its fields, under scikit-learn's names.
    """

    _function = staticmethod(kmedoids)

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "euclidean",
        fixed: MatrixLike = None,
        init: Any = "auto",
        effort: str = "auto",
        n_init: int = 1,
        max_iter: int = 300,
        scale: bool = False,
        progress: ProgressOption = False,
        random_state: RandomState = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.fixed = fixed
        self.init = init
        self.effort = effort
        self.n_init = n_init
        self.max_iter = max_iter
        self.scale = scale
        self.progress = progress
        self.random_state = random_state
        self.n_threads = n_threads

    @property
    def medoid_indices_(self) -> Array | None:
        return self.model_.indices

    def _checked(self, X: MatrixLike) -> MatrixLike:
        if self.metric == "precomputed":  # scikit-learn names a bad value before a bad shape
            assert_all_finite(X)
        return super()._checked(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.metric == "precomputed":
            tags.input_tags.pairwise = tags.input_tags.positive_only = True
            tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = False, ["float64"]
        return tags


class KModes(RelativeEstimator):
    """k-modes as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters, init, effort, n_init, max_iter, progress, random_state
        As in `kmodes`.
    n_threads
        As in `kmodes`.

    Attributes
    ----------
    model_ : Clustering
        What `kmodes` returned.
    cluster_centers_, labels_, inertia_, n_iter_
        Its fields, under scikit-learn's names.
    """

    _function = staticmethod(kmodes)

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        effort: str = "auto",
        n_init: int = 1,
        max_iter: int = 300,
        progress: ProgressOption = False,
        random_state: RandomState = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.effort = effort
        self.n_init = n_init
        self.max_iter = max_iter
        self.progress = progress
        self.random_state = random_state
        self.n_threads = n_threads


class KPrototypes(RelativeEstimator):
    """k-prototypes as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters, categorical, gamma, scale, init, effort, n_init
        As in `kprototypes`.
    max_iter, tol, progress, random_state, n_threads
        As in `kprototypes`.

    Attributes
    ----------
    model_ : Clustering
        What `kprototypes` returned.
    cluster_centers_, labels_, inertia_, n_iter_
        Its fields, under scikit-learn's names.
    """

    _function = staticmethod(kprototypes)

    def __init__(
        self,
        n_clusters: int = 8,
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
        random_state: RandomState = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.categorical = categorical
        self.gamma = gamma
        self.scale = scale
        self.init = init
        self.effort = effort
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.progress = progress
        self.random_state = random_state
        self.n_threads = n_threads
