"""Dropping the columns that a sparse matrix never uses, as most of a hashing vectoriser's are.

A fit holds several dense copies of its centres, and passes over them at each step. Without the
empty columns, those copies are small, and the result is the same.
"""

import copy

import numpy as np

from .._kernels.data.sparse_rows import mark_columns
from .._util.types import Array
from .input.sparse import Csr
from .memory import Data

MIN_CENTER_BYTES = 1 << 20  # smaller centres cost less than renumbering the columns
MAX_USED_SHARE = 0.9  # of the columns


def used_columns(data: Data, k: int) -> Array | None:
    """Whether each column is used; or None, unless dropping the others pays."""
    if not data.is_sparse or data.uncompacted:
        return None
    if k * data.d * data.dtype.itemsize <= max(data.nbytes, MIN_CENTER_BYTES):
        return None
    is_used = np.zeros(data.d, bool)
    mark_columns(data.matrix[1], is_used)
    return is_used if 0 < np.count_nonzero(is_used) <= MAX_USED_SHARE * data.d else None


def compact(data: Data, used: Array) -> Data:
    """The rows with only these columns, which include all that they use."""
    matrix = data.matrix
    assert isinstance(matrix, Csr)
    numbers = np.empty(data.d, np.int32)
    numbers[used] = np.arange(len(used))
    narrow = copy.copy(data)
    narrow.matrix = matrix._replace(columns=numbers[matrix.columns], d=len(used))
    narrow.d, narrow.uncompacted, narrow.cache, narrow.schema = len(used), data, None, None
    narrow.scaling = None  # which the values have had, and any centres for them
    return narrow


def widen(centers: Array, used: Array, d: int) -> Array:
    wide = np.zeros((len(centers), d), centers.dtype)
    wide[:, used] = centers
    return wide
