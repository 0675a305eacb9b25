"""Distinct rows: the first few, and whether there are enough."""

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._kernels.data.distinct import TopRows
from .._util.result import Solution
from .._util.types import Array

TINY_VALUE = np.float64(1e-140)  # larger values that differ at all have a distance above zero


def first_distinct(source: Source, limit: int) -> Array:
    """The first distinct rows with weight, up to `limit` of them."""

    def merge(left: Array, right: Array) -> Array:
        rows = np.concatenate([left, right])
        return _first_in_chunk(Data(rows), limit) if len(left) < limit and len(rows) else left

    return source.scan(_first_in_chunk, merge, limit)


def _first_in_chunk(data: Data, limit: int) -> Array:
    size = min(2 * limit, data.n)
    while True:  # looks at little more than it must
        head = data if size == data.n else data.subset(np.arange(size), np.ones(size))
        ranks = np.ones(size) if data.weights is None else np.sign(data.weights[:size])
        found = TopRows(head.rows(), ranks, limit).found()
        if len(found) == limit or size == data.n:
            return data.take(np.array([row for row, _ in found], np.intp))
        size = min(8 * size, data.n)


def count_distinct(source: Source, limit: int) -> int:
    """The number of distinct rows with weight, or `limit` if there are more."""
    return len(first_distinct(source, limit))


def count_distinct_after(source: Source, result: Solution, n_filled: int) -> int:
    """`count_distinct`, from a fit that left `n_filled` clusters with weight."""
    k = len(result.centers)
    if n_filled < k and result.inertia:
        return count_distinct(source, k)
    check_underflow(source, result.centers, n_filled, k)
    return n_filled


def check_underflow(source: Source, centers: Array, n_found: int, k: int) -> None:
    """Raise if rows seem fewer than k only because their distances round to zero."""
    if n_found == k or np.abs(centers).max() >= TINY_VALUE:
        return
    distinct = first_distinct(source, k)
    if len(distinct) > n_found and np.abs(distinct).max() < TINY_VALUE:
        raise ValueError(
            "squared distances underflow float64: the rows of X differ by less than 1e-162; "
            "scale the data up"
        )
