"""Forgy (1965), *Cluster analysis of multivariate data*: k rows at random."""

import random
from functools import partial

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._util.types import Array

BLOCK_ROWS = 1 << 20  # bounds memory, and Ctrl-C's delay


def forgy(source: Source, k: int, seed: int) -> Array:
    """Rows drawn without replacement, in proportion to weight."""
    if data := source.in_memory:
        indices = forgy_indices(data, k, seed)
        return source.take(indices if len(indices) == k else np.resize(indices, k))
    rows, _ = source.scan(_chunk_leaders, partial(_leaders, k=k), k, seed)
    return np.resize(rows, (k, source.d))


def forgy_indices(data: Data, k: int, seed: int) -> Array:
    """Fewer than k if the rows with weight run out."""
    if data.weights is None:  # NumPy's generator takes as long to start as a small fit does
        return np.array(random.Random(seed).sample(range(data.n), k), np.intp)
    return _race(data, k, np.random.default_rng(seed))[0]


def _race(data: Data, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The first k to finish a race of exponential clocks (Efraimidis and Spirakis 2006)."""
    leaders = np.empty(0, np.intp), np.empty(0)
    for start in range(0, data.n, BLOCK_ROWS):
        weights = data.weights_of(np.arange(start, min(start + BLOCK_ROWS, data.n)))
        present = np.flatnonzero(weights)
        times = np.log(rng.standard_exponential(len(present))) - np.log(weights[present])
        leaders = _leaders(leaders, (start + present, times), k)
    return leaders


def _leaders(left: tuple[Array, Array], right: tuple[Array, Array], k: int) -> tuple[Array, Array]:
    runners, times = np.concatenate([left[0], right[0]]), np.concatenate([left[1], right[1]])
    first = times.argpartition(k)[:k] if len(times) > k else np.arange(len(times))
    first = first[times[first].argsort()]
    return runners[first], times[first]


def _chunk_leaders(chunk: Data, k: int, seed: int) -> tuple[Array, Array]:
    indices, times = _race(chunk, k, np.random.default_rng([seed, chunk.first_row]))
    return chunk.take(indices), times
