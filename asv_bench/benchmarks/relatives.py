"""Conditions and the relatives of k-means, beside the NumPy references."""

from functools import partial

import numpy as np

import kmeanspp_fast as kf
from kmeanspp_fast import reference

from .common import OURS, Benchmark, Case

STEPS = 10


class _Relative(Benchmark):
    params = (
        [Case("blobs", 20_000, 8, 20, "float32"), Case("patches", 4000, 48, 32, "float64")],
        [OURS, "numpy"],
    )
    param_names = ("case", "library")

    def prepare(self, case, library):
        X = case.make()
        self.call = self.calls(X, X[:: case.n // case.k][: case.k].copy())[library != OURS]

    def time_call(self, case, library):
        self.call()


def _steps(method, X, start, *costs_and_update, shared=None, **options):
    """Our steps, and the reference's."""
    shared = {"max_iter": STEPS} | (shared or {})
    return (
        partial(method, X, len(start), init=start, **shared, **options),
        partial(reference.alternate, X, start, *costs_and_update, **shared),
    )


def _with_codes(X, start, count):
    """The last `count` columns become five categories each."""
    edges = np.quantile(X, [0.2, 0.4, 0.6, 0.8])
    for values in X, start:
        values[:, -count:] = edges.searchsorted(values[:, -count:])
    costs, update = reference.mixed_costs, reference.prototypes
    return partial(costs, n_categorical=count), partial(update, n_categorical=count)


class Trimmed(_Relative):
    def calls(self, X, start):
        return _steps(kf.kmeans, X, start, shared={"trim": 0.05}, tol=0)


class Missing(_Relative):
    def calls(self, X, start):
        X = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
        return _steps(kf.kmeans, X, start, missing="ignore", tol=0)


class Medians(_Relative):
    def calls(self, X, start):
        return _steps(kf.kmedians, X, start, reference.manhattan, reference.medians, tol=0)


class Modes(_Relative):
    def calls(self, X, start):
        return _steps(kf.kmodes, X, start, *_with_codes(X, start, X.shape[1]))


class Prototypes(_Relative):
    def calls(self, X, start):
        options = {"categorical": range(-4, 0), "gamma": 1, "scale": False, "tol": 0}
        return _steps(kf.kprototypes, X, start, *_with_codes(X, start, 4), **options)


class Globe(_Relative):
    params = ([Case("noise", 100_000, 2, 50, "float64")], [OURS, "numpy"])

    def calls(self, X, start):
        X, start = (90 * np.tanh(values) * [1, 2] for values in (X, start))
        return (
            partial(kf.assign, X, start, metric="haversine"),
            lambda: reference.great_circle(X, start).argmin(axis=1),
        )


class EqualSizes(_Relative):
    params = (
        [Case("blobs", 2000, 2, 20, "float64"), Case("patches", 2000, 48, 10, "float32")],
        [OURS, "numpy"],
    )

    def calls(self, X, start):
        size = len(X) // len(start)
        return (
            partial(kf.assign, X, start, max_size=size),
            lambda: reference.assign_within(reference.squared_distances(X, start), 0, size),
        )


class Medoids(_Relative):
    params = (
        [Case("blobs", 1500, 2, 10, "float64"), Case("patches", 1500, 48, 10, "float32")],
        [OURS, "numpy"],
    )

    def calls(self, X, start):
        rows = np.arange(len(start))
        return (
            partial(kf.kmedoids, X, len(rows), init=rows, effort="best"),
            lambda: reference.pam(np.sqrt(reference.squared_distances(X, X)), rows),
        )
