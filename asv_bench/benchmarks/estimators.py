"""The estimators' methods and the forms of input, beside scikit-learn."""

import numpy as np

import kmeanspp_fast as kf

from .common import LLOYD_STEPS, OURS, Benchmark, Case

LIBRARIES = [OURS, "scikit-learn"]


def _module(library):
    import sklearn.cluster

    return kf if library == OURS else sklearn.cluster


class Methods(Benchmark):
    params = (
        [
            Case("blobs", 100_000, 10, 8, "float64"),
            Case("patches", 50_000, 192, 100, "float32"),
            Case("words", 20_000, 20_000, 50, "float32"),
        ],
        LIBRARIES,
    )
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.X, self.module = case.make(), _module(library)
        self.row = self.X[:1]
        self.model = self.module.KMeans(case.k, init=case.start(self.X), max_iter=1).fit(self.X)

    def time_predict_one_row(self, case, library):
        self.model.predict(self.row)

    def time_transform(self, case, library):
        self.model.transform(self.X)

    def time_score(self, case, library):
        self.model.score(self.X)

    def time_minibatch_fit(self, case, library):
        self.module.MiniBatchKMeans(case.k, random_state=0).fit(self.X)

    def time_bisecting_fit(self, case, library):
        self.module.BisectingKMeans(case.k, random_state=0).fit(self.X)


def _frame(X):
    import pandas as pd

    return pd.DataFrame(X).astype({0: "int64", 1: "float32", 2: "Int32"})


FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "Fortran order": np.asfortranarray,
    "every other column": lambda X: X.repeat(2, axis=1)[:, ::2],
    "mixed DataFrame": _frame,
}


class Forms(Benchmark):
    """Patches of 200,000 x 27, with k = 32."""

    params = (list(FORMS), LIBRARIES)
    param_names = ("form", "library")

    def prepare(self, form, library):
        case = Case("patches", 200_000, 27, 32, "float64")
        values = case.make()
        self.X = FORMS[form](values)
        self.model = _module(library).KMeans(
            case.k, init=case.start(values), max_iter=LLOYD_STEPS, tol=0
        )
        self.model.fit(self.X)

    def time_lloyd(self, form, library):
        self.model.fit(self.X)

    def time_predict(self, form, library):
        self.model.predict(self.X)
