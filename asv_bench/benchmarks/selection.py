"""Choosing k, beside the usual ways with scikit-learn; and the efforts, beside their peers."""

from functools import partial

import kmeanspp_fast as kf

from .common import OURS, Benchmark, Case, cost

KS = range(2, 16)


class Silhouette(Benchmark):
    params = (
        [
            Case("blobs", 20_000, 2, 10, "float64"),
            Case("noise", 15_000, 32, 100, "float32"),
            Case("blobs", 10_000, 16, 2500, "float32"),
            Case("patches", 8_000, 768, 10, "float32"),
            Case("words", 10_000, 20_000, 20, "float64"),
        ],
        [OURS, "scikit-learn"],
    )
    param_names = ("case", "library")

    def prepare(self, case, library):
        from sklearn import metrics

        X, module = case.make(), kf if library == OURS else metrics
        self.call = partial(module.silhouette_score, X, kf.kmeans(X, case.k, random_state=0).labels)

    def time_call(self, case, library):
        self.call()


class ChooseK(Benchmark):
    """k from 2 to 15, with every row in every silhouette."""

    params = (
        [Case("blobs", 500, 4, 0, "float64"), Case("patches", 8000, 48, 0, "float32")],
        [OURS, "scikit-learn"],
    )
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.X = case.make()

    def time_call(self, case, library):
        if library == OURS:
            return kf.choose_k(self.X, KS, criterion="silhouette", random_state=0).best_k
        from sklearn.cluster import KMeans
        from sklearn.metrics import silhouette_score

        fits = [KMeans(k, n_init=10, random_state=0).fit(self.X) for k in KS]
        return max(fits, key=lambda fit: silhouette_score(self.X, fit.labels_)).n_clusters


class ChooseKByDefault(Benchmark):
    """The growing range, beside silhouettes over a range that is known to hold the answer."""

    params = ([Case("blobs", 20_000, 8, 100, "float32")], [OURS, "silhouette, 2 to 120"])
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.X = case.make()

    def time_call(self, case, library):
        options = (
            {} if library == OURS else {"n_clusters": range(2, 121), "criterion": "silhouette"}
        )
        kf.choose_k(self.X, random_state=0, **options)


class XMeans(Benchmark):
    """Beside a sweep by the same criterion."""

    params = ([Case("blobs", 50_000, 8, 60, "float32")], [OURS, "choose_k"])
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.X = case.make()

    def time_call(self, case, library):
        if library == OURS:
            return kf.xmeans(self.X, case.k, random_state=0)
        return kf.choose_k(self.X, range(1, case.k + 1), criterion="bic", silhouette_rows=100)


class _Effort(Benchmark):
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.X = case.make()

    def time_call(self, case, library):
        self.centers(case.k, library, 0)

    def track_cost(self, case, library):
        return sum(cost(self.X, self.centers(case.k, library, seed)) for seed in range(5)) / 5


class Fast(_Effort):
    params = (
        [
            Case("noise", 500_000, 2, 64, "float32"),
            Case("patches", 200_000, 48, 128, "float32"),
            Case("noise", 50_000, 128, 512, "float32"),
        ],
        [OURS, "faiss"],
    )

    def centers(self, k, library, seed):
        if library == OURS:
            return kf.kmeans(self.X, k, effort="fast", random_state=seed).centers
        import faiss

        model = faiss.Kmeans(self.X.shape[1], k, seed=seed)
        model.train(self.X)
        model.assign(self.X)
        return model.centroids


class Best(_Effort):
    params = (
        [Case("blobs", 20_000, 2, 100, "float64"), Case("patches", 10_000, 48, 64, "float32")],
        [OURS, "scikit-learn, ten starts"],
    )

    def centers(self, k, library, seed):
        if library == OURS:
            return kf.kmeans(self.X, k, effort="best", random_state=seed).centers
        from sklearn.cluster import KMeans

        return KMeans(k, n_init=10, random_state=seed).fit(self.X).cluster_centers_
