"""Several arrays or files as one X."""

import bisect
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._util.options import WrongTypeError
from .._util.types import Array, MatrixLike
from .input.dense import is_sliceable, unwrap
from .slabs import SLAB_BYTES, stored_starts


class Concatenation:
    """What `concat` returns. It has a shape and a dtype, and gives its rows by slicing."""

    def __init__(self, shards: list[MatrixLike]) -> None:
        self.shards = shards
        self.starts = list(itertools.accumulate((int(s.shape[0]) for s in shards), initial=0))
        self.shape = (self.starts[-1], *map(int, shards[0].shape[1:]))
        self.ndim, self.dtype = len(self.shape), np.result_type(*(s.dtype for s in shards))

    @property
    def read_chunk_sizes(self) -> tuple[list[int]]:
        """As Zarr names them: the rows that are best read together."""
        usual = max(SLAB_BYTES // (self.shape[-1] * self.dtype.itemsize), 1)
        spans = (itertools.pairwise(stored_starts(shard, usual)) for shard in self.shards)
        return ([end - first for first, end in itertools.chain(*spans)],)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError(f"a concatenation gives only runs of rows, as X[10:20], not {rows!r}")
        first, end, _ = rows.indices(len(self))
        pieces = [np.empty((0, *self.shape[1:]), self.dtype)] if first >= end else []
        while first < end:
            number = bisect.bisect_right(self.starts, first) - 1
            start, stop = self.starts[number], min(self.starts[number + 1], end)
            pieces.append(np.asarray(self.shards[number][first - start : stop - start], self.dtype))
            first = stop
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self[:], dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<concatenation of {len(self.shards)} shards, shape {self.shape}, {self.dtype}>"


def concat(shards: Iterable[MatrixLike]) -> Concatenation:
    """Present the rows of several arrays, one after another, as one X. Nothing is copied.

    The functions and `KMeans` read the result in passes, as they read a file.

    Parameters
    ----------
    shards : iterable of arrays, memory maps, or HDF5 or Zarr arrays
        They must have the same number of columns. Their dtypes may differ.
    """
    if hasattr(shards, "shape") or isinstance(shards, str) or not isinstance(shards, Iterable):
        raise WrongTypeError(f"shards must be a list of arrays, but is a {type(shards).__name__}")
    checked = [_checked(shard, f"shard {number}") for number, shard in enumerate(shards)]
    if not checked:
        raise ValueError("shards is empty")
    for number, shard in enumerate(checked):
        if len(shard.shape) not in (1, 2) or shard.shape[1:] != checked[0].shape[1:]:
            raise ValueError(
                f"shard {number} has shape {tuple(shard.shape)}, but all must be matrices with the "
                f"columns of shard 0, which has shape {tuple(checked[0].shape)}"
            )
    return Concatenation(checked)


def _checked(shard: MatrixLike, name: str) -> MatrixLike:
    if any(hasattr(shard, trait) for trait in ("nnz", "columns", "__dask_graph__")):
        raise WrongTypeError(
            f"{name} is a {type(shard).__name__}: join sparse matrices, tables and Dask arrays "
            "with their own library"
        )
    shard = shard if is_sliceable(shard) else unwrap(shard, name)
    if not np.can_cast(shard.dtype, np.longdouble):
        raise WrongTypeError(f"{name} must hold real numbers, but has dtype {shard.dtype}")
    return shard
