"""Dask arrays. A pass is one graph: a task for each block of rows, and a tree that merges them."""

import math
import pickle
from collections.abc import Callable
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._float_mode import in_default_float_mode
from .._input.tables import is_lazy_table
from .._input.weights import (
    as_weights,
    check_weights_shape,
    extremes,
    in_units,
    scale_weights,
    unit_exponent,
)
from .._types import Array, MatrixLike
from .base import Chunked, Reading

FAN_IN = 8  # summaries that one task merges: fewer tasks, against more memory for each


class Blocks(Chunked):
    is_remote = True

    def __init__(self, X: MatrixLike, sample_weight: Any, unit: bool) -> None:
        if is_lazy_table(X):
            blocks = X.to_delayed()
            sizes = dask.compute(*map(dask.delayed(len), blocks))
            first_row = X.partitions[int(np.argmax(sizes))].head(min(max(sizes), 1))
            super().__init__(X, (sum(sizes), len(X.columns)), unit, first_row)
        else:
            array = _with_known_chunks(X)
            super().__init__(X, array.shape, unit)
            blocks, sizes = array.rechunk({1: -1}).to_delayed()[:, 0], array.chunks[0]
        starts = np.cumsum([0, *sizes]).tolist()
        kept = [number for number, size in enumerate(sizes) if size]
        self.blocks = [blocks[number] for number in kept]
        self.spans = [(starts[number], starts[number + 1]) for number in kept]
        self.block_weights: list[Any] = [None] * len(kept)
        if sample_weight is not None:
            self._set_weights(sample_weight)

    def _set_weights(self, sample_weight: Any) -> None:
        if not dask.is_dask_collection(sample_weight):
            weights, self.weight_unit = scale_weights(as_weights(sample_weight, self.n))
            if weights is not None:
                self.block_weights = [_shared(weights[first:end]) for first, end in self.spans]
            return
        lazy = _with_known_chunks(sample_weight)
        check_weights_shape(lazy.shape, self.n)
        sizes = tuple(end - first for first, end in self.spans)
        blocks = da.broadcast_to(lazy, (self.n,)).rechunk((sizes,)).to_delayed()
        checked = [
            dask.delayed(as_weights)(block, end - first, first)
            for block, (first, end) in zip(blocks, self.spans, strict=True)
        ]
        heaviest, lightest = zip(*dask.compute(*map(dask.delayed(extremes), checked)), strict=True)
        exponent = unit_exponent(max(heaviest), min(lightest))
        self.weight_unit = math.ldexp(1, exponent or 0)
        self.block_weights = [dask.delayed(in_units)(block, exponent) for block in checked]

    def use_threads(self, n_threads: int | None, n_centers: int) -> None:
        """Dask already runs a task on each core, so a task has one thread unless told otherwise."""
        super().use_threads(n_threads, n_centers)
        self.chunk_threads = n_threads or 1

    def _map(self, run: Callable[..., Any], task: Callable[..., Any], args: Any) -> list[Any]:
        job = _shared(_Job(self.reading, task, pickle.dumps(args)))
        return [
            dask.delayed(run)(job, block, weights, first)
            for block, weights, (first, _) in zip(
                self.blocks, self.block_weights, self.spans, strict=True
            )
        ]

    def scan[Summary](
        self, task: Callable[..., Summary], merge: Callable[[Summary, Summary], Summary], *args: Any
    ) -> Summary:
        level = self._map(_Job.summarise, task, args)
        while len(level) > 1:
            level = [
                dask.delayed(_merge_all)(merge, *level[first : first + FAN_IN])
                for first in range(0, len(level), FAN_IN)
            ]
        return pickle.loads(level[0].compute(optimize_graph=False))  # type: ignore[no-any-return]

    def per_row(
        self, task: Callable[..., tuple[Array, ...]], samples: tuple[Array, ...], *args: Any
    ) -> tuple[Any, ...]:
        results = self._map(_Job.run, task, args)
        return tuple(
            da.concatenate([
                da.from_delayed(result[number], (end - first, *sample.shape[1:]), meta=sample)
                for result, (first, end) in zip(results, self.spans, strict=True)
            ])
            for number, sample in enumerate(samples)
        )  # fmt: skip


class _Job:
    """One pass's task and arguments, which travel to each worker once.

    Arguments and summaries go as pickles, since arrays that Dask unpacks may not be aligned.
    """

    def __init__(self, reading: Reading, task: Callable[..., Any], args: bytes) -> None:
        self.reading, self.task, self.args = reading, task, args

    @in_default_float_mode
    def run(self, rows: MatrixLike, weights: Array | None, first_row: int) -> Any:
        weights = None if weights is None else np.require(weights, requirements=["C", "A"])
        return self.task(self.reading.chunk(rows, weights, first_row), *pickle.loads(self.args))

    def summarise(self, rows: MatrixLike, weights: Array | None, first_row: int) -> bytes:
        return pickle.dumps(self.run(rows, weights, first_row))


@in_default_float_mode
def _merge_all(merge: Callable[[Any, Any], Any], *summaries: bytes) -> bytes:
    return pickle.dumps(reduce(merge, map(pickle.loads, summaries)))


def _shared(value: Any) -> Any:
    return dask.delayed(value, traverse=False, pure=False)


def _with_known_chunks(X: Any) -> Any:
    if hasattr(type(X), "to_dask_array"):  # a Series of weights
        X = X.to_dask_array()
    # The method writes to its array, and so gets a copy.
    return X.copy().compute_chunk_sizes() if math.isnan(X.size) else X
