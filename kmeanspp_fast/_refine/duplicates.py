"""Lloyd's steps on data that repeats itself, as photographs and logs do: each distinct row stands
for its copies, with their number as its weight."""

import copy
import math
from typing import NamedTuple, cast

import numpy as np

from .._data.memory import Data, rows_like
from .._kernels.data.duplicates import MAX_DUPLICATE_RUN_ROWS, Duplicates
from .._util.types import Array
from .lloyd import Lloyd

MIN_ROWS = 30_000  # with fewer, looking for repeats would add noticeably to a fit
MAX_DISTINCT_SHARE = 0.65  # with more, merging saves no time, and takes too much memory
# Duplicates are sought within runs of rows that fit a thread's cache. Shorter runs find too few.
RUN_BYTES, MIN_RUN_ROWS, MIN_RUNS = 1 << 20, 1024, 4
SPARE_BYTES = 8 << 20  # distinct rows are copied if they fit this and half the room
MAX_COPIED_ROW_BYTES = 128  # longer rows are about as quick to read where they are
MAX_THREADS = 32  # bounds the memory for runs
# The probe reads this share of the rows, up to a limit, in a few stretches.
PROBE_SHARE, MAX_PROBED, STRETCHES = 1 / 64, 4096, 4


class Merged(NamedTuple):
    distinct: Data
    repeats: Duplicates


class MergedLloyd(Lloyd):
    def __init__(self, data: Data, k: int, merged: Merged) -> None:
        super().__init__(merged.distinct, k)
        self.check = data.check  # which names faults by their place in X
        self.repeats, self.labels = merged.repeats, np.empty(data.n, np.int32)

    def _labels_and_sizes(self) -> tuple[Array, Array]:
        self.repeats.spread(self.strategy.row_labels(), self.labels)
        return self.labels, np.array(self.sums.weights(), np.intp)


def merge_duplicates(data: Data) -> Merged | None:
    """The distinct rows, or None if merging would not pay. Fits to the same data share them."""
    if data.n < MIN_ROWS or data.weights is not None or data.is_sparse:
        return None
    data.cache = cache = {} if data.cache is None else data.cache
    if "merged" not in cache:
        cache["merged"] = _merge(data)
    return cast("Merged | None", cache["merged"])


def _merge(data: Data) -> Merged | None:
    run_rows = min(RUN_BYTES // _row_bytes(data), MAX_DUPLICATE_RUN_ROWS, -(-data.n // MIN_RUNS))
    if (
        run_rows < MIN_RUN_ROWS
        or _expected_distinct(data, run_rows) > MAX_DISTINCT_SHARE * run_rows
    ):
        return None
    reader = copy.copy(data)
    reader.n_threads = min(data.n_threads, MAX_THREADS)
    repeats = Duplicates(reader.rows(), run_rows)
    if repeats.n_distinct > MAX_DISTINCT_SHARE * data.n:
        return None

    firsts, counts = _described(repeats)
    fits = len(firsts) * _row_bytes(data) <= data.memory_budget // 2 + SPARE_BYTES
    # Scaling to unit length a second time could change a row's last bit.
    if fits and not data.metric.normalize and _row_bytes(data) <= MAX_COPIED_ROW_BYTES:
        distinct = rows_like(data, data.take(firsts))
    else:
        distinct = data.subset(firsts)
    distinct.weights, distinct.weight_unit = counts, data.weight_unit
    return Merged(distinct, repeats)


def _row_bytes(data: Data) -> int:
    return data.d * data.dtype.itemsize


def _described(repeats: Duplicates) -> tuple[Array, Array]:
    firsts, counts = np.empty(repeats.n_distinct, np.intp), np.empty(repeats.n_distinct)
    repeats.describe(firsts, counts)
    return firsts, counts


def _expected_distinct(data: Data, run_rows: int) -> float:
    """Estimate a run's distinct rows from those that a probe sees once and twice (Chao 1984)."""
    length = min(int(PROBE_SHARE * data.n), MAX_PROBED, run_rows) // STRETCHES
    starts = np.arange(1, 2 * STRETCHES, 2) * (data.n // (2 * STRETCHES))
    probe = data.subset((starts[:, None] + np.arange(length)).ravel())
    probe.n_threads = 1
    repeats = Duplicates(probe.rows(), probe.n)
    if repeats.n_distinct == probe.n:
        return run_rows
    counts = _described(repeats)[1]
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    unseen = once * once / (2 * twice + 1) + 1
    more = run_rows - probe.n
    return repeats.n_distinct - unseen * math.expm1(-more * once / (probe.n * unseen))
