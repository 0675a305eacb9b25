"""Many shapes, kinds of data and containers that nothing was tuned to, beside scikit-learn."""

from typing import NamedTuple

import numpy as np

import kmeanspp_fast as kf

from .common import KINDS, OURS, Benchmark, Case

N_CASES, MAX_VALUES, MAX_PRODUCTS = 40, 2e7, 5e8


def _as_frame(X):
    import pandas as pd

    return pd.DataFrame(X)


FORMS = {"rows": np.asarray, "columns": np.asfortranarray, "frame": _as_frame}


class Input(NamedTuple):
    case: Case
    form: str

    def __repr__(self):
        return f"{self.case!r} {self.form}"


def _inputs():
    rng, kinds, inputs = np.random.default_rng(0), sorted(KINDS), []
    while len(inputs) < N_CASES:
        n, d, k = (int(10 ** rng.uniform(*span)) for span in ((2.5, 6), (0.3, 3.5), (0.31, 2.7)))
        kind = kinds[len(inputs) % len(kinds)]
        d *= 100 if kind == "words" else 1
        values = n * (30 if kind == "words" else d)
        if 10 * k <= n and max(values, k * d) <= MAX_VALUES and values * k <= MAX_PRODUCTS:
            dtype = str(rng.choice(["float32", "float64"]))
            form = "sparse" if kind == "words" else str(rng.choice(list(FORMS)))
            inputs.append(Input(Case(kind, n, d, k, dtype), form))
    return inputs


class Sweep(Benchmark):
    params = (
        ["seeding", "fit", "predict", "transform", "minibatch", "bisecting"],
        _inputs(),
        [OURS, "scikit-learn"],
    )
    param_names = ("call", "input", "library")
    repeat = (3, 50, 0.2)

    def prepare(self, call, given, library):
        import sklearn.cluster

        module, k = kf if library == OURS else sklearn.cluster, given.case.k
        X = FORMS.get(given.form, lambda X: X)(given.case.make())
        estimator = {"minibatch": module.MiniBatchKMeans, "bisecting": module.BisectingKMeans}
        model = estimator.get(call, module.KMeans)(k, random_state=0)
        if call == "seeding":
            self.call = lambda: module.kmeans_plusplus(X, k, random_state=0)
        elif call in ("predict", "transform"):
            method = getattr(model.set_params(max_iter=2).fit(X), call)
            self.call = lambda: method(X)
        else:
            self.call = lambda: model.fit(X)

    def time_call(self, call, given, library):
        self.call()
