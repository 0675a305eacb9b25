"""Data for the benchmarks, and the settings that they share."""

import math
from typing import NamedTuple

import numpy as np

import kmeanspp_fast as kf

OURS = "kmeanspp_fast"
LLOYD_STEPS = 20


class Benchmark:
    """The last parameter of each benchmark is the library, so that run.py can compare them."""

    rounds = 1
    number = 1
    repeat = (2, 200, 0.5)
    warmup_time = 0
    timeout = 600
    prepared = False

    def setup(self, *params):
        """asv sets up again for each sample, but gives each set of parameters its own process."""
        if not self.prepared:
            self.prepare(*params)
            self.prepared = True


class Case(NamedTuple):
    kind: str
    n: int
    d: int
    k: int
    dtype: str

    def __repr__(self):
        return f"{self.kind} {self.n}x{self.d} k={self.k} {self.dtype}"

    def make(self):
        rng = np.random.default_rng(0)
        return KINDS[self.kind](rng, self.n, self.d).astype(self.dtype)

    def start(self, X):
        """Distinct random rows, the same for every library."""
        rng = np.random.default_rng(1)
        rows = X[rng.choice(self.n, min(self.n, 4 * self.k), replace=False)]
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        return rng.permutation(np.unique(rows, axis=0))[: self.k]


def cost(X, centers):
    return float(kf.assign(X, centers, return_distances=True)[1].sum())


def _blobs(rng, n, d):
    """A hundred clusters of uneven size and spread."""
    sizes = rng.dirichlet(np.ones(100))
    labels = rng.choice(100, n, p=sizes)
    spreads = rng.uniform(0.3, 3, (100, 1))
    return rng.uniform(-10, 10, (100, d))[labels] + spreads[labels] * rng.standard_normal((n, d))


def _patches(rng, n, d):
    """Square patches of the two photographs that scikit-learn ships; pixels, if d is 3."""
    from sklearn.datasets import load_sample_images

    image = np.concatenate(load_sample_images().images)
    side = math.ceil(math.sqrt(d / 3))
    windows = np.lib.stride_tricks.sliding_window_view(image, (side, side, 3))[:, :, 0]
    chosen = windows[rng.integers(len(windows), size=n), rng.integers(windows.shape[1], size=n)]
    return chosen.reshape(n, -1)[:, :d]


def _words(rng, n, d):
    """Sparse rows of unit length, with 30 draws from a vocabulary of falling frequencies."""
    from scipy.sparse import csr_array
    from sklearn.preprocessing import normalize

    rows = np.arange(n, dtype=np.int32).repeat(30)
    columns = (d * rng.random(len(rows)) ** 3).astype(np.int32)
    return normalize(csr_array((rng.random(len(rows)), (rows, columns)), (n, d)))


def _coded(rng, n, d):
    """Blobs whose first column holds one of a few large codes, as ZIP codes are."""
    X = _blobs(rng, n, d)
    X[:, 0] = rng.integers(10_000, 99_999, 5)[rng.integers(5, size=n)]
    return X


def _dummies(rng, n, d):
    """One-hot columns for up to four categories, and one column of numbers."""
    X = np.zeros((n, d))
    X[:, 0] = rng.standard_normal(n)
    for columns in np.array_split(np.arange(1, d), min(4, d - 1)):
        X[np.arange(n), rng.choice(columns, n)] = 1
    return X


def _ratings(rng, n, d):
    """Whole numbers from 1 to 5, whose distances often tie."""
    return np.clip(np.round(3 + _blobs(rng, n, d) / 6), 1, 5)


KINDS = {
    "noise": lambda rng, n, d: rng.standard_normal((n, d)),
    "blobs": _blobs,
    "patches": _patches,
    "words": _words,
    "coded": _coded,
    "dummies": _dummies,
    "ratings": _ratings,
}
