"""The other seedings and refinements beside NumPy versions; cosine beside Euclidean."""

from functools import partial

import numpy as np

import kmeanspp_fast as kf

from . import numpy_methods
from .common import LLOYD_STEPS, OURS, Benchmark, Case

CASES = [
    Case("blobs", 1_000_000, 3, 64, "float64"),
    Case("patches", 200_000, 48, 128, "float32"),
    Case("blobs", 50_000, 512, 32, "float32"),
]
SWEEPS = 3


class _Timed(Benchmark):
    param_names = ("task", "case", "library")

    def time_call(self, task, case, library):
        self.call()


class Seeding(_Timed):
    params = (list(numpy_methods.SEEDINGS), CASES, [OURS, "NumPy"])

    def prepare(self, method, case, library):
        X, rng = case.make(), np.random.default_rng(0)
        if library != OURS:
            self.call = partial(numpy_methods.SEEDINGS[method], X, case.k, rng)
        elif method == "manhattan":
            options = {"metric": method, "n_local_trials": 1, "random_state": rng}
            self.call = partial(kf.kmeans_plusplus, X, case.k, **options)
        else:
            self.call = partial(kf.init_centers, X, case.k, method, random_state=rng)


class RowByRowRefiner(_Timed):
    params = (["hartigan", "macqueen"], CASES, [OURS, "NumPy"])

    def prepare(self, algorithm, case, library):
        X = case.make()
        start = kf.kmeans_plusplus(X, case.k, random_state=0)[0]
        options = {"init": start, "algorithm": algorithm, "max_iter": SWEEPS, "tol": 0}
        self.call = partial(kf.kmeans, X, case.k, **options)
        if library != OURS:
            hartigan = algorithm == "hartigan"
            self.call = partial(numpy_methods.row_by_row, X, start, SWEEPS, hartigan)


class Cosine(_Timed):
    """The Euclidean run gets rows of unit length, so that both do the same job."""

    params = (
        ["seeding", "assign", "lloyd"],
        [*CASES, Case("words", 50_000, 20_000, 50, "float64")],
        [OURS, "euclidean"],
    )

    def prepare(self, task, case, library):
        from sklearn.preprocessing import normalize

        X = normalize(case.make() + 1) if case.kind != "words" else case.make()
        start, metric = case.start(X), "cosine" if library == OURS else library
        X = X * 3 if library == OURS else X
        self.call = partial(
            {
                "seeding": partial(kf.kmeans_plusplus, X, case.k, random_state=0),
                "assign": partial(kf.assign, X, start),
                "lloyd": partial(kf.kmeans, X, case.k, init=start, max_iter=LLOYD_STEPS, tol=0),
            }[task],
            metric=metric,
        )
