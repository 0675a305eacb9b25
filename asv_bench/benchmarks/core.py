"""Time, peak memory and cost, beside the NumPy reference."""

from functools import partial

import numpy as np

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._kernels.seeding.sampling import draw

from .common import LLOYD_STEPS, OURS, Benchmark, Case, cost

ONE_THREAD = f"{OURS}, 1 thread"
CASES = [
    Case("blobs", 20_000, 2, 32, "float64"),
    Case("noise", 10_000, 32, 16, "float32"),
    Case("blobs", 150, 4, 3, "float64"),
    Case("blobs", 200_000, 3, 64, "float32"),
    Case("blobs", 200_000, 3, 64, "float64"),
    Case("blobs", 100_000, 10, 8, "float64"),
    Case("noise", 20_000, 8, 256, "float32"),
    Case("blobs", 10_000, 128, 128, "float32"),
    Case("noise", 10_000, 96, 48, "float64"),
    Case("blobs", 5_000, 768, 10, "float32"),
    Case("noise", 200_000, 4, 4, "float32"),
    Case("noise", 10_000, 384, 8, "float32"),
]


class _Task(Benchmark):
    """A subclass gives the calls, each of which returns centres."""

    params = (CASES, [OURS, ONE_THREAD, "reference"])
    param_names = ("case", "library")

    def prepare(self, case, library):
        self.X = case.make()
        options = {"n_threads": 1} if library == ONE_THREAD else {}
        module = reference if library == "reference" else kf
        self.call = partial(self.run, module, self.X, case.k, case.start(self.X), **options)

    def time_call(self, case, library):
        self.call()

    def peakmem_call(self, case, library):
        self.call()

    def track_cost(self, case, library):
        return cost(self.X, self.call())


class PlainSeeding(_Task):
    def run(self, module, X, k, start, **options):
        return module.kmeans_plusplus(X, k, n_local_trials=1, random_state=0, **options)[0]


class GreedySeeding(_Task):
    def run(self, module, X, k, start, **options):
        return module.kmeans_plusplus(X, k, random_state=0, **options)[0]


class Assign(_Task):
    def run(self, module, X, k, start, **options):
        module.assign(X, start, **options)
        return start


class Lloyd(_Task):
    def run(self, module, X, k, start, **options):
        steps = reference.lloyd if module is reference else partial(_lloyd, **options)
        return steps(X, start, max_iter=LLOYD_STEPS, tol=0).centers


class Fit(_Task):
    def run(self, module, X, k, start, **options):
        return module.kmeans(X, k, random_state=0, **options).centers


def _lloyd(X, start, **options):
    return kf.kmeans(X, len(start), init=start, **options)


class Sampling(Benchmark):
    """Ten thousand draws by weight."""

    params = ([1000, 1_000_000], [OURS, "reference"])
    param_names = ("n", "library")

    def prepare(self, n, library):
        rng = np.random.default_rng(0)
        masses = rng.random(n)
        self.call = partial(draw, masses, 0, np.empty(10_000, np.intp))
        if library == "reference":
            self.call = partial(reference.draw, masses, 10_000, rng)

    def time_call(self, n, library):
        self.call()

    def peakmem_call(self, n, library):
        self.call()
