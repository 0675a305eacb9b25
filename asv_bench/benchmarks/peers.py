"""The optional group: other libraries on the same jobs. It needs the group `peers`.

A library that is not installed is skipped. That includes SuperKMeans, which has no wheel for the
Pythons that this package supports.

Each library's function takes a task, X, k and the start, and returns the call to time, or None if
it has no such task. The call returns centres. Conversion to a peer's dtype is not timed.
"""

import math

import numpy as np

import kmeanspp_fast as kf

from .common import LLOYD_STEPS, OURS, Benchmark, Case, cost

CASES = [
    Case("blobs", 200_000, 2, 500, "float64"),
    Case("patches", 500_000, 3, 64, "float32"),
    Case("blobs", 300_000, 10, 8, "float64"),
    Case("patches", 200_000, 8, 256, "float32"),
    Case("noise", 50_000, 32, 256, "float32"),
    Case("patches", 50_000, 192, 512, "float32"),
    Case("patches", 50_000, 768, 10, "float32"),
    Case("words", 20_000, 20_000, 50, "float32"),
]


def ours(task, X, k, start):
    return {
        "plain": lambda: kf.kmeans_plusplus(X, k, n_local_trials=1, random_state=0)[0],
        "greedy": lambda: kf.kmeans_plusplus(X, k, random_state=0)[0],
        "assign": lambda: kf.assign(X, start),
        "lloyd": lambda: kf.kmeans(X, k, init=start, max_iter=LLOYD_STEPS, tol=0).centers,
        "fit": lambda: kf.kmeans(X, k, random_state=0).centers,
    }[task]


def _through_estimator(estimator, task, X, k, start):
    if task == "fit":
        return lambda: estimator(k, random_state=0).fit(X).cluster_centers_
    model = estimator(k, init=start, max_iter=LLOYD_STEPS if task == "lloyd" else 1, tol=0)
    if task == "lloyd":
        return lambda: model.fit(X).cluster_centers_
    model.fit(X)
    return lambda: model.predict(X)


def scikit_learn(task, X, k, start):
    from sklearn.cluster import KMeans, kmeans_plusplus

    if task in ("plain", "greedy"):
        trials = {"plain": 1}.get(task)
        return lambda: kmeans_plusplus(X, k, n_local_trials=trials, random_state=0)[0]
    return _through_estimator(KMeans, task, X, k, start)


def onedal(task, X, k, start):
    if task not in ("plain", "greedy"):
        from sklearnex.cluster import KMeans

        return _through_estimator(KMeans, task, X, k, start)
    if not isinstance(X, np.ndarray):
        return None
    from daal4py import kmeans_init

    precision = {"float32": "float", "float64": "double"}[X.dtype.name]
    trials = 2 + int(math.log(k)) if task == "greedy" else 1
    options = {"fptype": precision, "method": "plusPlusDense", "nTrials": trials}
    return lambda: kmeans_init(k, **options).compute(X).centroids


def faiss(task, X, k, start):
    if task in ("greedy", "fit") or not isinstance(X, np.ndarray):
        return None
    import faiss

    X, start = X.astype(np.float32), start.astype(np.float32)

    def plain():
        seeding, centers = faiss.ClusteringInitialization(X.shape[1], k), np.empty_like(start)
        seeding.method = faiss.ClusteringInitMethod_KMEANS_PLUS_PLUS
        seeding.init_centroids(len(X), faiss.swig_ptr(X), faiss.swig_ptr(centers))
        return centers

    def lloyd():
        model = faiss.Kmeans(X.shape[1], k, niter=LLOYD_STEPS, max_points_per_centroid=len(X))
        model.train(X, init_centroids=start)
        return model.centroids

    return {"plain": plain, "lloyd": lloyd, "assign": lambda: faiss.knn(X, start, 1)}[task]


def superkmeans(task, X, k, start):
    """Its labels are approximate, and it chooses its own start."""
    if task != "lloyd" or not isinstance(X, np.ndarray):
        return None
    from superkmeans import SuperKMeans

    X = X.astype(np.float32)
    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
    every_step = {"iters": LLOYD_STEPS, "early_termination": False, "hierarchical": False}
    return lambda: SuperKMeans(k, X.shape[1], **every_row, **every_step).train(X)


LIBRARIES = {
    OURS: ours,
    "scikit-learn": scikit_learn,
    "oneDAL": onedal,
    "faiss": faiss,
    "SuperKMeans": superkmeans,
}


def _prepare(task, case, library):
    X = case.make()
    try:
        call = LIBRARIES[library](task, X, case.k, case.start(X))
    except ImportError:
        call = None
    if call is None:
        raise NotImplementedError  # how asv skips
    return X, call


class Times(Benchmark):
    params = (["plain", "greedy", "assign", "lloyd", "fit"], CASES, list(LIBRARIES))
    param_names = ("task", "case", "library")
    repeat = (1, 15, 1.0)

    def prepare(self, *params):
        _, self.call = _prepare(*params)

    def time_call(self, *params):
        self.call()


class Costs(Benchmark):
    params = (["greedy", "fit"], CASES, [OURS, "scikit-learn"])
    param_names = ("task", "case", "library")

    def prepare(self, *params):
        self.X, self.call = _prepare(*params)

    def track_cost(self, *params):
        return cost(self.X, self.call())
