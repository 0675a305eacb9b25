"""What the estimators share: checking input, and using fitted centres."""

from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.input.tables import column_names
from .._data.metrics import Metric, metric_named
from .._data.opening import open_in_memory, open_source
from .._data.source import Source
from .._fit.setup import ready
from .._model.packed import WatchedArray, distrust, label_few_rows, label_plain_rows, own_array
from .._model.predicting import ready_to_label
from .._ops.passes import distances_of, inertia_of, label_source
from .._refine.lloyd import Log
from .._seeding import is_array
from .._util.float_mode import in_default_float_mode
from .._util.options import check_choice, check_count, check_flag, seed_from, warn
from .._util.pickling import PickledByPublicName
from .._util.result import computed
from .._util.types import Array, MatrixLike


class Clusterer(
    PickledByPublicName,
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """A subclass has `fit`, `transform`, `labels_` and `cluster_centers_`."""

    def fit_predict(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the rows' labels."""
        return self.fit(X, sample_weight=sample_weight).labels_  # type: ignore[no-any-return]

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)


class CentersEstimator(Clusterer):
    """A fit sets no attribute until it has finished, so an interrupted one changes nothing."""

    cluster_centers_ = WatchedArray("cluster_centers_")
    labels_: Array
    n_features_in_: int
    metric = "euclidean"  # also for estimators that were pickled without one
    cutoff_: float | None = None  # set only by a fit that trims

    @in_default_float_mode
    def fit_transform(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's distance to each centre."""
        return distances_of(*self.fit(X, sample_weight=sample_weight)._with_centers(X))

    def predict(self, X: MatrixLike) -> Any:
        """Each row's nearest centre."""
        # With names, scikit-learn's check must warn that an array has none.
        labels = None if "feature_names_in_" in vars(self) else label_plain_rows(self, X)
        return self._predict(X) if labels is None else labels

    @in_default_float_mode
    def _predict(self, X: MatrixLike) -> Any:
        source = self._new_rows(X)
        if self.cutoff_ is None:
            labels = label_few_rows(self, "cluster_centers_", source, None, False)
            if labels is not None:
                return labels
        return label_source(source, self._centers_for(source), False, None, self.cutoff_)

    @in_default_float_mode
    def transform(self, X: MatrixLike) -> Any:
        """Each row's distance, not squared, to each centre."""
        return distances_of(*self._with_centers(X))

    @in_default_float_mode
    def score(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from the rows to their nearest centres.

        After a fit with `trim`, no row counts for more than `cutoff_`.
        """
        return -inertia_of(*self._with_centers(X, sample_weight), self.cutoff_)

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels are computed, as for a `Clustering`."""
        state = dict(super().__getstate__())
        if "labels_" in state:
            state["labels_"] = computed(state["labels_"])
        distrust(self)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(own_array(state, "cluster_centers_"))

    def __dir__(self) -> list[str]:
        is_fitted = self.__sklearn_is_fitted__()
        return [name for name in super().__dir__() if is_fitted or name != "cluster_centers_"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "cluster_centers_" in vars(self)

    def _open(self, X: MatrixLike, sample_weight: Any, in_memory: bool) -> Any:
        """As in scikit-learn, text that spells numbers is read as numbers, and 1-D X is refused."""
        read = open_in_memory if in_memory else open_source
        return read(X, sample_weight, self._metric(), True, self.n_threads)

    def _metric(self) -> Metric:
        return metric_named(self.metric)

    def _rows_to_fit(
        self, X: MatrixLike, sample_weight: Any, in_memory: bool
    ) -> tuple[Any, int, dict[str, Any]]:
        """The rows, the checked number of clusters, and the attributes that describe X."""
        source = self._open(X, sample_weight, in_memory)
        described = {"n_features_in_": 2 if source.metric.coding else source.d}
        if type(X) is not np.ndarray:  # bad column names are refused now, and not after the fit
            stand_in = BaseEstimator()
            validate_data(stand_in, source.schema, skip_check_array=True, ensure_2d=False)
            described |= vars(stand_in)
        return *ready(source, self.n_clusters, self.n_threads), described

    def _with_centers(
        self, X: MatrixLike, sample_weight: Any = None, in_memory: bool = False
    ) -> tuple[Any, Array]:
        """New data, checked against the fit's, and the centres in a form that suits it."""
        data = self._new_rows(X, sample_weight, in_memory)
        return data, self._centers_for(data)

    def _new_rows(self, X: MatrixLike, sample_weight: Any = None, in_memory: bool = False) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        data = self._open(X, sample_weight, in_memory)
        if not self._surely_has_the_names(X, data):
            # scikit-learn would count a column of vectors as one feature.
            validate_data(self, data.schema, reset=False, skip_check_array=True, ensure_2d=False)
        if not data.metric.coding and data.d != (d := vars(self)["cluster_centers_"].shape[1]):
            raise ValueError(
                f"X has {data.d} features, but {type(self).__name__} is expecting {d} features "
                "as input."
            )
        data.use_threads(self.n_threads, 0)  # checks it
        return data

    def _centers_for(self, data: Source) -> Array:
        return ready_to_label(data, vars(self)["cluster_centers_"], None, self.n_threads)

    def _surely_has_the_names(self, X: MatrixLike, data: Source) -> bool:
        """A quick check. scikit-learn's takes longer than a small call."""
        names = getattr(self, "feature_names_in_", None)  # shap sets it to None
        if names is not None:
            return column_names(data.schema) == list(names)
        return type(X) is np.ndarray or column_names(data.schema) is None

    def _finish(self, described: dict[str, Any], **fitted: Any) -> None:
        for name in ("feature_names_in_", "cutoff_"):
            self.__dict__.pop(name, None)
        self.__dict__.update(described, **fitted)
        distrust(self)

    def _seed(self) -> int:
        return seed_from(or_global_state(self.random_state))

    def _log(self) -> Log:
        verbose = self.verbose
        if not isinstance(verbose, bool | np.bool_):
            verbose = check_count(verbose, "verbose", 0)
        return print if verbose else None

    def _count_starts(self, for_random_init: int) -> int:
        init = self.init
        if isinstance(self.n_init, str):
            check_choice(self.n_init, "n_init", ("auto",))
            by_chance = callable(init) or (isinstance(init, str) and init == "random")
            return for_random_init if by_chance else 1
        n_init = check_count(self.n_init, "n_init")
        if n_init > 1 and is_array(init):
            warn(
                "Explicit initial center position passed: performing only one init, "
                f"as all {n_init} would end alike",
                RuntimeWarning,
            )
            return 1
        return n_init

    def _algorithm(self) -> str:
        """Elkan's steps are Lloyd's, and X is never written."""
        check_choice(self.algorithm, "algorithm", ("lloyd", "elkan", "hartigan", "macqueen"))
        check_flag(self.copy_x, "copy_x")
        return "lloyd" if self.algorithm == "elkan" else str(self.algorithm)


def or_global_state(random_state: Any) -> Any:
    """Without a `random_state`, NumPy's global generator decides, as in scikit-learn."""
    return check_random_state(None) if random_state is None else random_state


def warn_if_few(n_distinct: int, k: int) -> None:
    if n_distinct < k:
        warn(
            f"Number of distinct clusters ({n_distinct}) found smaller than n_clusters ({k}). "
            "Possibly due to duplicate points in X.",
            ConvergenceWarning,
        )
