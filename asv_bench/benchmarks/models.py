"""The path from a table to segments, and serving a model."""

from functools import partial

import kmeanspp_fast as kf

from .common import OURS, Benchmark, Case


class _Table(Benchmark):
    params = (
        [Case("blobs", 300, 4, 5, "float64"), Case("blobs", 500_000, 20, 10, "float64")],
        [OURS, "scikit-learn"],
    )
    param_names = ("case", "library")

    def prepare(self, case, library):
        import pandas as pd

        self.table = pd.DataFrame(case.make()).add_prefix("column ")
        self.model = self.fit(case, library)

    def fit(self, case, library):
        if library == OURS:
            return kf.kmeans(self.table, case.k, scale=True, random_state=0)
        from sklearn.cluster import KMeans
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        return make_pipeline(StandardScaler(), KMeans(case.k, random_state=0)).fit(self.table)


class ScaledFit(_Table):
    def time_call(self, case, library):
        self.fit(case, library)


class ScaledPredict(_Table):
    def time_call(self, case, library):
        self.model.predict(self.table)


class Queries(Benchmark):
    """A hundred calls of one row each."""

    params = (
        [Case("patches", 100, 128, 1024, "float32"), Case("noise", 100, 384, 4096, "float32")],
        [OURS, "faiss"],
    )
    param_names = ("case", "library")

    def prepare(self, case, library):
        rows = case._replace(n=case.n + case.k).make()
        self.rows, centers = rows[: case.n, None], rows[case.n :]
        if library == OURS:
            self.predict = kf.Clustering.from_centers(centers).predict
            return
        import faiss

        index = faiss.IndexFlatL2(case.d)
        index.add(centers)
        self.predict = partial(index.search, k=1)

    def time_call(self, case, library):
        for row in self.rows:
            self.predict(row)
