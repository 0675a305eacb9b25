"""Anything with `shape`, `dtype` and row slicing, read from start to end in slabs."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._data import Data
from .._input.weights import as_weights, scale_weights
from .._types import Array, MatrixLike
from .base import Chunked

# Larger slabs share the set-up of each, but leave the cache, and take memory for each row.
SLAB_BYTES, MOST_SLAB_ROWS = 16 << 20, 1 << 20
MOST_SLAB_BYTES = 64 << 20  # what a slab may grow to, so that no stored chunk is read twice


class Slabs(Chunked):
    def __init__(self, X: MatrixLike, sample_weight: Any, unit: bool) -> None:
        super().__init__(X, tuple(X.shape), unit)
        if sample_weight is not None:
            self.weights, self.weight_unit = scale_weights(as_weights(sample_weight, self.n))
        self.slab_rows = _slab_rows(X, self.d * X.dtype.itemsize)
        self.forget()

    def _read(self, first: int, end: int) -> Data:
        rows = self.source[first:end]
        if tuple(np.shape(rows)) != (end - first, self.d):
            raise ValueError(
                f"X has shape {self.source.shape}, but X[{first}:{end}] has shape {np.shape(rows)}"
            )
        weights = None if self.weights is None else self.weights[first:end]
        return self.reading.chunk(rows, weights, first)

    def _spans(self) -> Iterator[tuple[int, int]]:
        for first in range(0, self.n, self.slab_rows):
            yield first, min(first + self.slab_rows, self.n)

    def scan[Summary](
        self, task: Callable[..., Summary], merge: Callable[[Summary, Summary], Summary], *args: Any
    ) -> Summary:
        summary: Any = None
        for (first, end), memo in zip(self._spans(), self.memos, strict=True):
            chunk = self._read(first, end)
            chunk.memo, chunk.earlier = memo, summary
            own = task(chunk, *args)
            del chunk  # before the next is read
            summary = merge(summary, own) if first else own
        return summary  # type: ignore[no-any-return]

    def per_row(
        self, task: Callable[..., tuple[Array, ...]], samples: tuple[Array, ...], *args: Any
    ) -> tuple[Any, ...]:
        outputs = tuple(np.empty((self.n, *sample.shape[1:]), sample.dtype) for sample in samples)
        for first, end in self._spans():
            for output, values in zip(outputs, task(self._read(first, end), *args), strict=True):
                output[first:end] = values
        return outputs

    def take(self, indices: Array) -> Array:
        return np.concatenate([self._read(index, index + 1).take() for index in indices.tolist()])

    def recall(self, name: str) -> Array | None:
        return np.concatenate([memo[name] for memo in self.memos])

    def forget(self) -> None:
        self.memos: list[dict[str, Any]] = [{} for _ in self._spans()]


def _slab_rows(X: MatrixLike, row_bytes: int) -> int:
    """Whole stored chunks where they fit, as h5py and Zarr describe them."""
    rows = max(min(SLAB_BYTES // row_bytes, MOST_SLAB_ROWS), 1)
    chunks = getattr(X, "chunks", None)
    if not (isinstance(chunks, tuple) and chunks and isinstance(chunks[0], int | np.integer)):
        return rows
    stored = max(int(chunks[0]), 1)
    if stored <= rows:
        return rows - rows % stored
    most = max(min(MOST_SLAB_BYTES // row_bytes, 2 * MOST_SLAB_ROWS), 1)
    return -(-stored // -(-stored // most))
