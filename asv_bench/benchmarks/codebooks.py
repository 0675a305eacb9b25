"""The calls for quantisers and indexes, beside their NumPy references and faiss."""

from functools import partial

import numpy as np

import kmeanspp_fast as kf
from kmeanspp_fast import reference

from .common import OURS, Benchmark, Case, cost


class _Call(Benchmark):
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.call = self.make_call(case.make(), case.k, library)

    def time_call(self, case, library):
        self.call()


class NearestEight(_Call):
    params = (
        [Case("blobs", 50_000, 2, 500, "float32"), Case("patches", 5000, 128, 512, "float32")],
        [OURS, "numpy", "faiss"],
    )

    def make_call(self, X, k, library):
        if library == "faiss":
            import faiss

            return partial(faiss.knn, X, X[:k], 8)
        lists = kf.assign if library == OURS else reference.nearest_lists
        return partial(lists, X, X[:k], n_nearest=8)


class Continuing(_Call):
    """A hundred more rows, after k that are given."""

    params = ([Case("patches", 20_000, 48, 500, "float32")], [OURS, "numpy"])

    def make_call(self, X, k, library):
        seed = (kf if library == OURS else reference).kmeans_plusplus
        return partial(seed, X, 100, given=X[:k], n_local_trials=1, random_state=0)


class OneColumn(_Call):
    params = (
        [Case("noise", 3000, 1, 7, "float64"), Case("blobs", 5000, 1, 100, "float64")],
        [OURS, "numpy"],
    )

    def make_call(self, X, k, library):
        return partial(kf.kmeans if library == OURS else reference.best_on_a_line, X[:, 0], k)


class Many(_Call):
    """200 problems."""

    params = (
        [Case("blobs", 200 * 140, 10, 4, "float32"), Case("noise", 200 * 128, 1, 8, "float32")],
        [OURS, "numpy"],
    )

    def make_call(self, X, k, library):
        stacked = X.reshape(200, -1, X.shape[1])
        if library == OURS:
            return partial(kf.kmeans_many, stacked, k, random_state=0)
        if X.shape[1] == 1:
            return lambda: [reference.best_on_a_line(rows[:, 0], k) for rows in stacked]
        return lambda: [reference.kmeans(rows, k, random_state=0) for rows in stacked]


class Shards(_Call):
    """Labelling eight shards, beside joining them first."""

    params = ([Case("noise", 2_000_000, 32, 16, "float32")], [OURS, "numpy.concatenate"])

    def make_call(self, X, k, library):
        shards, join = np.split(X, 8), kf.concat if library == OURS else np.concatenate
        return lambda: kf.assign(join(shards), X[:k])


class Codebook(Benchmark):
    """The cost is that of 5,000 rows that the training has not seen."""

    params = (
        ["fast", "standard", "best"],
        [Case("patches", 60_000, 128, 2048, "float32")],
        [OURS, "faiss"],
    )
    param_names = ("effort", "case", "library")

    def prepare(self, effort, case, library):
        self.unseen, self.X = np.split(case.make(), [5000])

    def centers(self, effort, case, library):
        if library == OURS:
            return kf.codebook(self.X, case.k, effort=effort, random_state=0)
        import faiss

        model = faiss.Kmeans(case.d, case.k, niter=10, min_points_per_centroid=1)
        model.train(self.X)
        return model.centroids

    def time_call(self, effort, case, library):
        self.centers(effort, case, library)

    def track_cost(self, effort, case, library):
        return cost(self.unseen, self.centers(effort, case, library))
