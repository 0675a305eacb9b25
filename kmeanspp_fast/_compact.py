"""Dropping the columns that a sparse matrix never uses, as most of a hashing vectoriser's are.

A fit holds several dense copies of its centres, and passes over them at each step. Without the
empty columns, those copies are small, and the result is the same.
"""

import copy

import numpy as np

from ._data import Data
from ._input.sparse import Csr
from ._source import Source
from ._types import Array

LEAST_CENTER_BYTES = 1 << 20  # smaller centres cost less than renumbering the columns
MOST_USED_SHARE = 0.9  # of the columns


def may_compact(source: Source, k: int) -> bool:
    """Whether the rows are sparse, and their centres outweigh them."""
    if not isinstance(source, Data) or not source.is_sparse or source.uncompacted:
        return False
    return k * source.d * source.dtype.itemsize > max(source.nbytes, LEAST_CENTER_BYTES)


def compact(data: Data, start: Array | None) -> tuple[Data, Array] | None:
    """The rows with the columns that they or the start use, and those columns; None if most are."""
    matrix = data.matrix
    assert isinstance(matrix, Csr)
    is_used = np.zeros(data.d, bool) if start is None else start.any(axis=0)
    is_used[matrix.columns] = True
    used = np.flatnonzero(is_used)
    if not 0 < len(used) <= MOST_USED_SHARE * data.d:
        return None
    numbers = np.empty(data.d, np.int32)
    numbers[used] = np.arange(len(used))
    narrow = copy.copy(data)
    narrow.matrix = matrix._replace(columns=numbers[matrix.columns], d=len(used))
    narrow.d, narrow.uncompacted, narrow.memo, narrow.schema = len(used), data, None, None
    return narrow, used


def widen(centers: Array, used: Array, d: int) -> Array:
    wide = np.zeros((len(centers), d), centers.dtype)
    wide[:, used] = centers
    return wide
