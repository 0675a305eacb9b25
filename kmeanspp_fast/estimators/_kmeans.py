"""KMeans, and its function form."""

from typing import Any, Self

from .._data.metrics import MEANS_METRICS, Metric, metric_named, with_missing
from .._fit.conditions import with_conditions
from .._fit.plan import make_plan
from .._fit.setup import count_useful, fit_with_progress
from .._util.float_mode import in_default_float_mode
from .._util.options import warn
from .._util.progress import ProgressOption
from .._util.types import MatrixLike, RandomState
from ._base import CentersEstimator, warn_if_few


class KMeans(CentersEstimator):
    """k-means clustering, with the interface of `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters, init, n_local_trials, max_iter, tol, random_state, metric, progress, n_threads
        As in `kmeans`.
    missing, fixed, min_size, max_size, trim
        As in `kmeans`. With `trim`, `score` charges no row more than `cutoff_`.
    effort : {"fast", "standard", "best"}, default "standard"
        As in `kmeans`.
    n_init : "auto" or int, default "auto"
        Starts, of which the best is kept. "auto" is 10 for "random" or a callable, else 1.
    verbose : int, default 0
        Whether to print each step.
    copy_x : bool, default True
        Has no effect: X is never written.
    algorithm : {"lloyd", "elkan", "hartigan", "macqueen"}, default "lloyd"
        As in `kmeans`. "elkan" is "lloyd": the way to skip work is chosen from the data.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_
        The `centers`, `labels`, `inertia` and `n_iter` of a `Clustering`.
    cutoff_ : float or None
        With `trim`, the squared distance beyond which `predict` gives -1.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only after a fit to a table whose column names are all strings.
    """

    # For estimators that were pickled without them.
    effort = "standard"
    n_local_trials: int | None = None
    progress: ProgressOption = False
    missing = "error"
    fixed: MatrixLike = None
    min_size: Any = None
    max_size: Any = None
    trim = 0.0

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: RandomState = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        effort: str = "standard",
        n_local_trials: int | None = None,
        metric: str = "euclidean",
        missing: str = "error",
        fixed: MatrixLike = None,
        min_size: Any = None,
        max_size: Any = None,
        trim: float = 0.0,
        progress: ProgressOption = False,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.effort = effort
        self.n_local_trials = n_local_trials
        self.metric = metric
        self.missing = missing
        self.fixed = fixed
        self.min_size = min_size
        self.max_size = max_size
        self.trim = trim
        self.progress = progress
        self.n_threads = n_threads

    @in_default_float_mode
    def fit(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        plan = make_plan(
            self.init, self._count_starts(10), self.max_iter, self.tol, self.effort,
            self._algorithm(), self._log(),
        )._replace(trials=self.n_local_trials)  # fmt: skip
        data, k, described = self._rows_to_fit(X, sample_weight, in_memory=False)
        if self.algorithm == "elkan" and k == 1:
            message = "algorithm='elkan' doesn't make sense for a single cluster"
            warn(message, RuntimeWarning)
        plan = with_conditions(plan, data, k, self.fixed, self.min_size, self.max_size, self.trim)
        done = fit_with_progress(data, k, plan, self._seed(), self.progress)
        result = done.result
        warn_if_few(count_useful(data, done, plan), k)
        if done.cutoff is not None:
            described["cutoff_"] = done.cutoff
        self._finish(
            described,
            cluster_centers_=result.centers,
            labels_=result.labels,
            inertia_=result.inertia,
            n_iter_=result.n_iter,
        )
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        return tags

    def _metric(self) -> Metric:
        return with_missing(metric_named(self.metric, MEANS_METRICS), self.missing)


def k_means(
    X: MatrixLike,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: bool = False,
    tol: float = 1e-4,
    random_state: RandomState = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
    effort: str = "standard",
    n_local_trials: int | None = None,
    metric: str = "euclidean",
    progress: ProgressOption = False,
    n_threads: int | None = None,
) -> tuple[Any, ...]:
    """`KMeans` as a function, with the interface of `sklearn.cluster.k_means`.

    The parameters that are not listed here are as in `KMeans`.

    Parameters
    ----------
    X, sample_weight
        As in `kmeans`.
    return_n_iter : bool, default False
        Whether to return the number of iterations too.

    Returns
    -------
    tuple
        The centres, the labels and the inertia, and then the iterations if they were asked for.
    """
    model = KMeans(
        n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, verbose=verbose,
        random_state=random_state, copy_x=copy_x, algorithm=algorithm, effort=effort, metric=metric,
        n_local_trials=n_local_trials, progress=progress, n_threads=n_threads,
    ).fit(X, sample_weight=sample_weight)  # fmt: skip
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result
