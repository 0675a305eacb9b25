"""Data and helpers that several test files share."""

import os
import subprocess
import sys
import textwrap

import numpy as np
from hypothesis import strategies as st

DTYPES = [np.float32, np.float64]


def blobs(n=600, d=5, k=6, dtype=np.float64, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    middles = rng.uniform(-10, 10, (k, d))
    return (middles[rng.integers(k, size=n)] + spread * rng.standard_normal((n, d))).astype(dtype)


def _runs(rng, n, d):
    return rng.standard_normal((n, d))[np.sort(rng.integers(max(n // 4, 1), size=n))]


def _far_rows(rng, n, d):
    X = rng.standard_normal((n, d))
    X[rng.integers(n, size=3), rng.integers(d, size=3)] = rng.choice([1e9, -1e15, 1e30], 3)
    return X


def _float32_limits(rng, n, d):
    """As `np.nan_to_num` writes: most rows at one end of the range, and others anywhere in it."""
    largest = float(np.finfo(np.float32).max)
    X = largest * rng.choice([-1, -0.6, 0, 1e-38, 0.5, 1], (n, d))
    X[rng.random(n) < 0.8] = -largest
    return X


def _timestamps(rng, n, d):
    """Nanoseconds in a few columns, beside small values that are mostly zeros."""
    X = rng.integers(3, size=(n, d)) * (rng.random((n, d)) < 0.05) * 1.0
    X[:, :3] = (1e18 * rng.uniform(1, 2, (2, 3)))[rng.integers(2, size=n), :d]
    return X


def _codes(rng, n, d):
    """ZIP codes, dates or marks of missing values in a few columns, and a few rare ones."""
    X = rng.standard_normal((n, d))
    for column in rng.integers(d, size=rng.integers(1, 4)):
        codes = 10 ** rng.uniform(2, 10) * rng.standard_normal(3)
        X[:, column] = X[:, column] * rng.integers(2) + rng.choice([0, *codes], n)
        X[rng.integers(n), column] *= 10 ** rng.uniform(0, 8)
    return X


# Each makes rounding, ties or scaling hard in its own way.
KINDS = {
    "noise": lambda rng, n, d: rng.standard_normal((n, d)),
    "blobs": lambda rng, n, d: blobs(n, d, seed=rng, spread=0.3),
    "lattice": lambda rng, n, d: rng.integers(-2, 3, (n, d)),
    "near ties": lambda rng, n, d: rng.integers(3, size=(n, d)) + 2e-7 * rng.random((n, d)),
    "duplicates": lambda rng, n, d: rng.standard_normal((9, d))[rng.integers(9, size=n)],
    "runs": _runs,
    "offset": lambda rng, n, d: 1e6 + 3 * rng.standard_normal((n, d)),
    "two groups": lambda rng, n, d: rng.choice([-1e4, 1e4], (n, 1)) + rng.random((n, d)) / 10,
    "uneven columns": lambda rng, n, d: rng.standard_normal((n, d)) * 10 ** rng.uniform(-6, 6, d),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "far rows": _far_rows,
    "huge": lambda rng, n, d: 1e30 * rng.standard_normal((n, d)),
    "tiny": lambda rng, n, d: 1e-36 * rng.standard_normal((n, d)),
    "subnormal": lambda rng, n, d: 1e-42 * rng.standard_normal((n, d)),
    "float32's limits": _float32_limits,
    "float32's whole range": lambda rng, n, d: 3.4e38 * rng.uniform(-1, 1, (n, d)),
    "timestamps": _timestamps,
    "codes": _codes,
    "mostly zeros": lambda rng, n, d: rng.random((n, d)) * (rng.random((n, d)) < 0.07),
}


@st.composite
def problems(draw, most_columns=150, most_centers=140):
    """Rows, centres and a generator, in shapes that leave ragged edges at every vector width."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, k = int(rng.integers(1, 900)), int(rng.integers(1, rng.choice([9, most_centers])))
    d = int(rng.integers(1, min(rng.choice([5, 20, 150]), most_columns) + 1))
    kind, dtype = draw(st.sampled_from(sorted(KINDS))), draw(st.sampled_from(DTYPES))
    values = KINDS[kind](rng, n + k, d).astype(dtype)
    X = values[:n]
    return X, X[rng.integers(n, size=k)] if draw(st.booleans()) else values[n:], rng


def same_partition(a, b):
    pairs = len(set(zip(a.tolist(), b.tolist(), strict=True)))
    return pairs == len(set(a.tolist())) == len(set(b.tolist()))


def assert_same_result(a, b):
    """Bit for bit."""
    np.testing.assert_array_equal(a.labels, b.labels)
    np.testing.assert_array_equal(a.centers, b.centers, strict=True)
    assert (a.inertia, a.n_iter, a.converged) == (b.inertia, b.n_iter, b.converged)


def run_python(code, timeout=120, **environment):
    """Run a script in a new interpreter, and return what it printed."""
    child = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | environment,
    )
    assert child.returncode == 0, child.stderr
    return child.stdout.strip()


def unit_rows(X):
    """Scaled as the cosine metric scales them, up to the last bit of a float64."""
    inverses = 1 / np.linalg.norm(X.astype(np.float64), axis=1, keepdims=True)
    return X * inverses.astype(X.dtype)


class Sliced:
    """Has a shape, a dtype and row slices, and nothing else. Notes each slice that is read."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        self.reads.append((rows.start, rows.stop))
        return self.array[rows].copy()

    @property
    def passes(self):
        return sum(end - first for first, end in self.reads) / self.shape[0]


def small_slabs(monkeypatch, size):
    """Make small sources behave as large ones do."""
    monkeypatch.setattr("kmeanspp_fast._data.opening.MAX_LOADED_BYTES", 0)
    monkeypatch.setattr("kmeanspp_fast._data.slabs.SLAB_BYTES", size)
