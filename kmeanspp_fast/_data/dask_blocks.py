"""Dask arrays. A pass is one graph: a task for each block of rows, and a tree that merges them."""

import math
import pickle
import uuid
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias

from .._util.float_mode import in_default_float_mode
from .._util.types import Array, MatrixLike
from .chunked import Chunked, Reading, merge_present
from .input.tables import is_lazy_table
from .input.weights import (
    as_weights,
    check_weights_shape,
    extremes,
    in_units,
    scale_weights,
    unit_exponent,
)
from .memory import Data
from .metrics import Metric
from .source import NoUsableRowError

FAN_IN = 8  # summaries that one task merges: fewer tasks, against more memory for each


class Blocks(Chunked):
    def __init__(self, X: MatrixLike, sample_weight: Any, metric: Metric) -> None:
        if is_lazy_table(X):
            blocks = X.to_delayed()
            sizes = dask.compute(*map(dask.delayed(len), blocks))
            first_row = X.partitions[int(np.argmax(sizes))].head(min(max(sizes), 1))
            super().__init__(X, (sum(sizes), 1), metric, first_row)
        else:
            array = _with_known_chunks(X)
            super().__init__(X, array.shape, metric)
            blocks, sizes = _to_delayed(array.rechunk({1: -1})), array.chunks[0]
        starts = np.cumsum([0, *sizes]).tolist()
        kept = [number for number, size in enumerate(sizes) if size]
        self.blocks = [blocks[number] for number in kept]
        self.spans = [(starts[number], starts[number + 1]) for number in kept]
        self.sizes, self.n_remote_blocks = tuple(sizes[number] for number in kept), len(kept)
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
        if lazy.shape:
            blocks = _to_delayed(lazy.rechunk((self.sizes,)))
        else:
            blocks = _to_delayed(lazy) * len(self.sizes)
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
        summary: Summary | None = pickle.loads(level[0].compute(optimize_graph=False))
        if summary is None:
            raise NoUsableRowError(self.metric.name)
        return summary

    def per_row(
        self, task: Callable[..., tuple[Array, ...]], blanks: tuple[Array, ...], *args: Any
    ) -> tuple[Any, ...]:
        results = self._map(_Job.per_row, task, (blanks, *args))
        return tuple(
            _from_delayed([result[number] for result in results], self.sizes, blank)
            for number, blank in enumerate(blanks)
        )


class _Job:
    """One pass's task and arguments, which travel to each worker once.

    Arguments and summaries go as pickles, since arrays that Dask unpacks may not be aligned.
    """

    def __init__(self, reading: Reading, task: Callable[..., Any], args: bytes) -> None:
        self.reading, self.task, self.args = reading, task, args

    def _chunk(self, rows: MatrixLike, weights: Array | None, first_row: int) -> Data:
        weights = None if weights is None else np.require(weights, requirements=["C", "A"])
        return self.reading.chunk(rows, weights, first_row)

    @in_default_float_mode
    def per_row(self, rows: MatrixLike, weights: Array | None, first_row: int) -> tuple[Any, ...]:
        return self._chunk(rows, weights, first_row).per_row(self.task, *pickle.loads(self.args))

    @in_default_float_mode
    def summarise(self, rows: MatrixLike, weights: Array | None, first_row: int) -> bytes:
        chunk = self._chunk(rows, weights, first_row).usable_rows()
        return pickle.dumps(chunk and self.task(chunk, *pickle.loads(self.args)))


@in_default_float_mode
def _merge_all(merge: Callable[[Any, Any], Any], *summaries: bytes) -> bytes:
    return pickle.dumps(reduce(partial(merge_present, merge), map(pickle.loads, summaries)))


# With query planning on, Dask's arrays lack `to_delayed` and `from_delayed`. These two use only the
# protocol that all of Dask's collections follow.


def _to_delayed(array: Any) -> list[Delayed]:
    keys = list(flatten(array.__dask_keys__()))
    tasks = array.__dask_optimize__(array.__dask_graph__(), keys)
    graph = HighLevelGraph.from_collections(keys[0][0], dict(tasks), ())
    return [Delayed(key, graph, layer=keys[0][0]) for key in keys]


def _from_delayed(blocks: list[Delayed], sizes: tuple[int, ...], row: Array) -> Any:
    """An array of these blocks, whose rows have the dtype and shape of `row`."""
    name, width = f"kmeans-{uuid.uuid4().hex}", row.shape[1:]
    template = da.empty((sum(sizes), *width), dtype=row.dtype, chunks=(sizes, *width), name=name)
    keys = flatten(template.__dask_keys__())
    layer = {key: Alias(key, block.key) for key, block in zip(keys, blocks, strict=True)}
    rebuild, args = template.__dask_postpersist__()
    return rebuild(HighLevelGraph.from_collections(template.name, layer, blocks), *args)


def _shared(value: Any) -> Any:
    return dask.delayed(value, traverse=False, pure=False)


def _with_known_chunks(X: Any) -> Any:
    if hasattr(type(X), "to_dask_array"):  # a Series of weights
        X = X.to_dask_array()
    # The method writes to its array, and so gets a copy.
    return X.copy().compute_chunk_sizes() if math.isnan(X.size) else X
