"""Large fits on one thread and on all, and the float32 tile beside a matrix product."""

import numpy as np

import kmeanspp_fast as kf
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.search.tiled import TiledSearch

from .common import OURS, Benchmark, Case


class Threads(Benchmark):
    params = (
        [
            Case("patches", 5_000_000, 3, 256, "float32"),
            Case("blobs", 2_000_000, 16, 32, "float64"),
            Case("patches", 200_000, 108, 1024, "float32"),
        ],
        [OURS, "one thread"],
    )
    param_names = ("case", "library")
    repeat = (3, 5, 3.0)

    def prepare(self, case, library):
        self.X = case.make()

    def time_fit(self, case, library):
        kf.kmeans(self.X, case.k, random_state=0, n_threads=None if library == OURS else 1)


class FloatTile(Benchmark):
    """Assignment with integers turned off, against NumPy's product alone."""

    params = ([Case("noise", 30_000, d, 1024, "float32") for d in (64, 384)], [OURS, "NumPy"])
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.X = case.make()
        self.centers, self.data = case.start(self.X), Data(self.X)
        self.data.use_threads(None, case.k)
        self.labels, self.products = np.empty(case.n, np.int32), np.zeros((case.n, case.k), "f4")

    def time_call(self, case, library):
        if library == OURS:
            TiledSearch(self.data.rows(), self.centers, 32).assign(self.labels)
        else:
            np.matmul(self.X, self.centers.T, out=self.products)
