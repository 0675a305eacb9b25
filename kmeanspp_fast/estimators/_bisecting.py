"""BisectingKMeans."""

from typing import Any, Self, cast

from .._data.memory import Data
from .._data.source import NO_CLUSTER
from .._fit.efforts import fit
from .._fit.plan import make_plan
from .._ops.dispatch import arrange
from .._refine import bisecting
from .._seeding import is_array
from .._util.float_mode import in_default_float_mode
from .._util.options import check_choice, later_seed
from .._util.result import Solution
from .._util.types import Array, MatrixLike, RandomState
from ._base import CentersEstimator, warn_if_few


class BisectingKMeans(CentersEstimator):
    """k-means by repeated splits in two, with the interface of `sklearn.cluster.BisectingKMeans`.

    Labels follow the tree of splits, so a row's centre is not always its nearest.

    Parameters
    ----------
    n_clusters, random_state, verbose, copy_x, algorithm, metric, n_threads
        As in `KMeans`.
    init, n_init, max_iter, tol
        As in `KMeans`, for each split. `init` cannot be an array.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default "biggest_inertia"
        Which cluster to split next.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_features_in_, feature_names_in_
        As in `KMeans`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: RandomState = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.metric = metric
        self.n_threads = n_threads

    @in_default_float_mode
    def fit(self, X: MatrixLike, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        strategy = self.bisecting_strategy
        check_choice(strategy, "bisecting_strategy", ("biggest_inertia", "largest_cluster"))
        if is_array(self.init):
            raise ValueError("init must be a method's name or a callable: each split needs its own")
        plan = make_plan(
            self.init, self.n_init, self.max_iter, self.tol, "standard", self._algorithm(),
            self._log(),
        )  # fmt: skip
        data, k, described = self._rows_to_fit(X, sample_weight, in_memory=True)
        arrange(data, k, is_fit=True)
        seed = self._seed()

        def fit_split(part: Data, n_parts: int, number: int) -> tuple[Solution, list[float]]:
            return fit(part, n_parts, plan, later_seed(seed, number * plan.n_init))[:2]

        tree, centers, labels, inertia, n_leaves = bisecting.grow(
            data, k, strategy == "largest_cluster", fit_split
        )
        warn_if_few(n_leaves, k)
        self._finish(
            described,
            cluster_centers_=centers,
            labels_=data.spread(labels),
            inertia_=inertia,
            _split_centers=tree.centers,
            _split_children=tree.children,
        )
        return self

    @in_default_float_mode
    def predict(self, X: MatrixLike) -> Array:
        """The leaf that each row reaches, taking the nearer side of each split."""
        data, centers = self._with_centers(X, in_memory=True)
        tree = bisecting.Tree(self._split_centers, self._split_children)
        (labels,) = data.per_row(bisecting.descend, (NO_CLUSTER,), tree, centers[:1])
        return cast(Array, labels)
