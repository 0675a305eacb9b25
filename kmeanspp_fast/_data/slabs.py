"""Anything with `shape`, `dtype` and row slicing, read from start to end in slabs."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._util.types import Array, MatrixLike
from .chunked import Chunk, Chunked, merge_present
from .input.weights import as_weights, scale_weights
from .metrics import Metric
from .source import NoUsableRowError

# Larger slabs share the set-up of each, but leave the cache, and take memory for each row.
SLAB_BYTES, MAX_SLAB_ROWS = 16 << 20, 1 << 20
MAX_SLAB_BYTES = 64 << 20  # what a slab may grow to, so that no stored chunk is read twice


class Slabs(Chunked):
    def __init__(self, X: MatrixLike, sample_weight: Any, metric: Metric) -> None:
        super().__init__(X, tuple(X.shape), metric)
        if sample_weight is not None:
            self.weights, self.weight_unit = scale_weights(as_weights(sample_weight, self.n))
        self.starts = _slab_starts(X, self.d * X.dtype.itemsize)
        self.forget()

    def _read(self, first: int, end: int) -> Chunk:
        rows = self.given[first:end]
        if tuple(np.shape(rows)) != (end - first, self.d):
            raise ValueError(
                f"X has shape {self.given.shape}, but X[{first}:{end}] has shape {np.shape(rows)}"
            )
        weights = None if self.weights is None else self.weights[first:end]
        return self.reading.chunk(rows, weights, first)

    def _spans(self) -> Iterator[tuple[int, int]]:
        return itertools.pairwise(self.starts)

    def scan[Summary](
        self, task: Callable[..., Summary], merge: Callable[[Summary, Summary], Summary], *args: Any
    ) -> Summary:
        summary: Summary | None = None
        for (first, end), cache in zip(self._spans(), self.caches, strict=True):
            chunk = self._read(first, end)
            chunk.cache, chunk.earlier = cache, summary
            own = task(rows, *args) if (rows := chunk.usable_rows()) else None
            del chunk, rows  # before the next is read
            summary = merge_present(merge, summary, own)
        if summary is None:
            raise NoUsableRowError(self.metric.name)
        return summary

    def per_row(
        self, task: Callable[..., tuple[Array, ...]], blanks: tuple[Array, ...], *args: Any
    ) -> tuple[Any, ...]:
        outputs = tuple(np.empty((self.n, *blank.shape[1:]), blank.dtype) for blank in blanks)
        for first, end in self._spans():
            found = self._read(first, end).per_row(task, blanks, *args)
            for output, values in zip(outputs, found, strict=True):
                output[first:end] = values
        return outputs

    def take(self, indices: Array) -> Array:
        return np.concatenate([self._read(index, index + 1).take() for index in indices.tolist()])

    def recall(self, name: str) -> Array | None:
        if not all(name in cache for cache in self.caches):
            return None
        return np.concatenate([cache[name] for cache in self.caches])

    def forget(self) -> None:
        self.caches: list[dict[str, Any]] = [{} for _ in self._spans()]


def _slab_starts(X: MatrixLike, row_bytes: int) -> list[int]:
    """Where each slab starts, and the last one ends. Stored chunks stay whole where they fit."""
    usual = max(min(SLAB_BYTES // row_bytes, MAX_SLAB_ROWS), 1)
    most = max(min(MAX_SLAB_BYTES // row_bytes, 2 * MAX_SLAB_ROWS), 1)
    starts = [0]
    for first, end in itertools.pairwise(stored_starts(X, usual)):
        if end - starts[-1] > usual and first > starts[-1]:
            starts.append(first)
        n_slabs = -(-(end - first) // most)
        starts += [first + (end - first) * slab // n_slabs for slab in range(1, n_slabs)]
    return [*starts, int(X.shape[0])]


def stored_starts(X: MatrixLike, usual: int) -> Iterable[int]:
    """The same for the stored chunks. Small ones of one size come in runs of up to `usual` rows."""
    if sizes := getattr(X, "read_chunk_sizes", None):  # Zarr's, which may differ
        return itertools.accumulate(sizes[0], initial=0)
    chunks = getattr(X, "chunks", None)  # h5py's
    if isinstance(chunks, tuple) and chunks and isinstance(chunks[0], int | np.integer):
        stored = max(int(chunks[0]), 1)
        usual = max(usual - usual % stored, stored)
    return [*range(0, X.shape[0], usual), X.shape[0]]
