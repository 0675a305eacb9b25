"""Choosing how Lloyd's steps skip work, from the data's shape. All choices give the same labels."""

import math

import numpy as np

from .._data.memory import DENSE_SHARE, SPARE_SCRATCH, Data
from .._kernels.data.rows import Rows
from .._kernels.lloyd.elkan import MAX_ELKAN_CENTERS, Elkan
from .._kernels.lloyd.filtering import Filtering
from .._kernels.lloyd.hamerly import Hamerly
from .._kernels.lloyd.hamerly_cached import CachedHamerly
from .._kernels.lloyd.packed import PackedRows, packed_row_bytes
from .._kernels.lloyd.row_cache import cached_row_sizes
from .._kernels.lloyd.strategy import Strategy
from .._kernels.lloyd.yinyang import GROUP_UNIT, MAX_GROUPED_TASK_ROWS, Yinyang
from .._kernels.lloyd.yinyang_drifts import MAX_EPOCHS
from .._kernels.search.box_search import BoxPass
from .._kernels.search.direct import DirectSearch
from .._kernels.search.nearest import Search
from .._kernels.search.small import SmallSearch, is_small
from .._kernels.search.sparse_search import SparseSearch
from .._kernels.search.tiled import MAX_QUANTISED_COLUMNS, MAX_TILED_COLUMNS, TiledSearch
from .._kernels.update.sparse_sums import SparseSums
from .._kernels.update.sums import Sums
from .._util.types import Array
from .center_groups import group_order

# With fewer rows, getting the centres ready takes longer than comparing with each.
MIN_FILTERED_ROWS = 6
# Plain differences beat tiles where transposing a row outweighs its products with the centres.
MAX_DIRECT_CENTERS = 16
DIRECT_COLUMNS_PER_CENTER = 32
# Scoring in 16 or 8 bits pays once rows are wide enough to outweigh scaling the sums, and once rows
# and centres are many enough to outweigh quantising each other.
MIN_QUANTISED_ROWS = 192
MIN_SHORT_COLUMNS, MIN_SHORT_CENTERS = 7, 24
MIN_BYTE_COLUMNS, MIN_BYTE_CENTERS, MIN_BYTE_VALUES = 12, 96, 3072  # values in all the centres
# Greedy seeding quantises its sample once for all its steps, which pays from about here.
MIN_GREEDY_QUANTISED_CENTERS, MIN_GREEDY_BYTE_COLUMNS = 64, 24
SPARSITY_PROBES = 32  # rows read to tell whether X is mostly zeros; more are surer, but slower
# With fewer rows, keeping bounds costs more than it saves.
MIN_BOUNDED_ROWS = 600
# By columns: the centres from which sorting the rows into boxes pays over a fit, and in one pass.
MIN_BOX_CENTERS = {1: 4, 2: 6, 3: 12, 4: 16, 5: 96}
MIN_BOX_CENTERS_ONCE = {1: 96, 2: 128, 3: 192, 4: 512}
MIN_BOX_ROWS_PER_CENTER = {5: 100}  # with fewer, a leaf's box meets too many centres
MIN_BOX_ROWS_ONCE = 5000
# With more columns, boxes pay for many rows that are thin: spread in under 2.6 directions.
THIN_COLUMNS, MIN_THIN_CENTERS, THIN_ROWS_PER_CENTER = range(5, 9), 48, 200
THIN_RATIO, THIN_PROBES = 5, 512
# One pass sorts runs of rows. Longer ones leave the cache; shorter ones meet more centres.
RUN_ROWS_PER_CENTER, MIN_RUN_ROWS, MAX_RUN_ROWS = 64, 32_000, 200_000
MAX_BOX_ROWS = 2**31 - 1
FREE_BOX_BYTES = 12  # of the sorted copy, which fit the 48 that any row may take
# Groups pay from so many centres, or from fewer if they hold so many values in all.
GROUPED_CENTERS, MIN_GROUPED_CENTERS, MIN_GROUPED_VALUES = 192, 32, 3000
MIN_GROUPED_ROWS = 2000  # with fewer, forming the groups takes longer than they save
# Every step sweeps all the bounds, which favours large groups, and scores a few groups, which
# favours small ones. The two balance at a size of this times the root of k / d.
GROUP_SCALE, MAX_GROUPS = 5.5, 256
# Shares of the room that is left, in turn: for the threads' tasks, for packed rows, and for the
# centres' past positions. The bounds get the rest.
TASK_SHARE, KEPT_SHARE, PAST_SHARE = 0.3, 0.6, 0.4
ROWS_PER_PAST_CENTER = 3  # every step measures its way back to each past position
# Packed tiles beat gathering single rows while ranking a row takes few operations: for each
# centre, one for each word and these many more.
MAX_PACKED_COLUMNS, MAX_PACKED_CENTERS, MAX_PACKED_WORK, RANKING_WORK = 128, 36, 800, 7
# Past so many columns, it loses on data with clear clusters, except with these few centres.
MAX_NARROW_COLUMNS, WIDE_PACKED_CENTERS = 24, (3, 4)
MIN_PACKED_SHORT_COLUMNS = 4  # with fewer, 16 bits save no memory
# A copy in 16 bits pays once rows have been read again this many times, if it is this much smaller
# than rows that can be read in place.
REREADS, MIN_SAVED_BYTES, MIN_KEPT_COLUMNS = 1.2, 100, 5
# The table of bounds, or a copy of the rows, may take X's own size, and this much more.
SPARE_BYTES, SPARE_ROW_BYTES = 32 << 20, 8
PAIRED_CENTERS = range(4, MAX_ELKAN_CENTERS + 1)  # with fewer, one bound does about as well
PAIR_ROW_BYTES = 4 * MAX_ELKAN_CENTERS


def make_search(data: Data, centers: Array) -> Search:
    """The quickest way to find the nearest of these centres, which it reads in place."""
    rows, k = data.rows(), len(centers)
    if data.is_sparse:
        return SparseSearch(rows, centers)
    if data.n < MIN_FILTERED_ROWS:
        return Search(rows, centers)
    if is_small(data.n, k, data.d):
        return SmallSearch(rows, centers)
    if data.d > MAX_TILED_COLUMNS or (
        k <= MAX_DIRECT_CENTERS and data.d >= DIRECT_COLUMNS_PER_CENTER * max(k, 4)
    ):
        return DirectSearch(rows, centers)
    return TiledSearch(rows, centers, search_bits(data.n, k, data.d), True)


def search_bits(n: int, k: int, d: int) -> int:
    """The precision in which an adaptive tiled search starts."""
    if n < MIN_QUANTISED_ROWS or not MIN_SHORT_COLUMNS <= d <= MAX_QUANTISED_COLUMNS:
        return 32
    if d >= MIN_BYTE_COLUMNS and k >= MIN_BYTE_CENTERS and k * d >= MIN_BYTE_VALUES:
        return 8
    return 16 if k >= MIN_SHORT_CENTERS else 32


def greedy_score_bits(data: Data, k: int) -> int:
    """The precision in which greedy seeding starts to score its candidates.

    Rows that are mostly zeros are scored in floats, so that they get the same seeds as their
    sparse form.
    """
    if data.d < MIN_SHORT_COLUMNS or k < MIN_GREEDY_QUANTISED_CENTERS:
        return 32
    rows = data.take(np.arange(SPARSITY_PROBES) * data.n // SPARSITY_PROBES)
    if np.count_nonzero(rows) < 1.5 * DENSE_SHARE * rows.size:
        return 32
    return 8 if data.d >= MIN_GREEDY_BYTE_COLUMNS else 16


def _packed_bits(d: int) -> int:
    """The precision in which `PackedRows` stores its copy of the rows."""
    return 16 if MIN_PACKED_SHORT_COLUMNS <= d <= MAX_QUANTISED_COLUMNS else 32


def choose_strategy(data: Data, k: int, paired: bool = False) -> Strategy:
    """A `paired` strategy leaves half the memory to another."""
    centers = np.empty((k, data.d), data.dtype)
    search, labels = make_search(data, centers), np.empty(data.n, np.int32)
    if data.n < MIN_BOUNDED_ROWS or isinstance(search, SmallSearch):
        return Strategy(search, labels)
    if data.is_sparse:  # bounds take a pass over the centres, which may outweigh all of X
        return (Strategy if centers.nbytes > data.nbytes else Hamerly)(search, labels)
    row_room = _row_room(data) >> paired
    sorted_bytes = data.d * data.dtype.itemsize + 8 * (data.weights is not None)
    if sorted_bytes <= row_room + (0 if paired else FREE_BOX_BYTES) and _boxes_pay(data, k):
        boxes = Filtering(search, labels)
        if boxes.in_range:
            return boxes
        del boxes
        search = make_search(data, centers)  # frees their memory
    bits = _packed_bits(data.d)
    if _packing_pays(data, k, bits, row_room + SPARE_ROW_BYTES):
        return PackedRows(search, labels, bits)
    if isinstance(search, DirectSearch) and k in PAIRED_CENTERS and row_room >= PAIR_ROW_BYTES:
        return Elkan(search, labels)
    if isinstance(search, TiledSearch) and _groups_pay(data, k):
        return _group_bounds(data, search, labels, row_room + SPARE_ROW_BYTES)
    if _keeping_pays(data, search, row_room):
        return CachedHamerly(search, labels, REREADS)
    return Hamerly(search, labels)


def _groups_pay(data: Data, k: int) -> bool:
    least = max(MIN_GROUPED_CENTERS, min(MIN_GROUPED_VALUES / data.d, GROUPED_CENTERS))
    return k >= least and data.n >= MIN_GROUPED_ROWS


def _group_bounds(data: Data, search: TiledSearch, labels: Array, row_room: float) -> Yinyang:
    k, past_bytes = len(search.center_array), search.center_array.nbytes / data.n
    # Each thread has room for a task's rows as floats.
    float_bytes = 4 * data.d * data.n_threads / data.n
    task_rows = min(int(TASK_SHARE * row_room / float_bytes), MAX_GROUPED_TASK_ROWS)
    row_room -= task_rows * float_bytes
    cached = max(
        (size for size in cached_row_sizes(search) if size <= KEPT_SHARE * row_room), default=0
    )
    row_room -= cached
    n_past = min(MAX_EPOCHS - 1, data.n // (ROWS_PER_PAST_CENTER * k))
    n_past = min(n_past, int(PAST_SHARE * row_room / past_bytes))
    n_groups = min(max((row_room - n_past * past_bytes) // 4, 1), MAX_GROUPS)
    best_size = GROUP_SCALE * math.sqrt(k / data.d)
    size = GROUP_UNIT * max(math.ceil(k / n_groups / GROUP_UNIT), round(best_size / GROUP_UNIT))
    return Yinyang(search, labels, size, n_past + 1, cached, task_rows)


def _row_room(data: Data) -> int:
    """Threads take none of it from rows narrow enough for boxes, whose order shows in the sums."""
    scratch = max(data.n_threads * data.thread_bytes - SPARE_SCRATCH, 0)
    return (min(data.room - scratch, 8 * data.n * data.d) + SPARE_BYTES) // data.n


def _packing_pays(data: Data, k: int, bits: int, row_room: int) -> bool:
    return (
        data.d <= (MAX_PACKED_COLUMNS if k in WIDE_PACKED_CENTERS else MAX_NARROW_COLUMNS)
        and k <= MAX_PACKED_CENTERS
        and k * (data.d * bits // 32 + RANKING_WORK) <= MAX_PACKED_WORK
        and packed_row_bytes(data.d, bits) <= row_room
    )


def _keeping_pays(data: Data, search: Search, row_room: int) -> bool:
    size = packed_row_bytes(data.d, 16)
    if not MIN_KEPT_COLUMNS <= data.d <= MAX_QUANTISED_COLUMNS or size >= row_room:
        return False
    if data.unit or not search.rows.contiguous:
        return True
    # Plain differences already stream floats about as fast as their copy could be unpacked.
    if data.dtype.itemsize == 4 and not isinstance(search, TiledSearch):
        return False
    return size + MIN_SAVED_BYTES <= data.d * data.dtype.itemsize


def _boxes_pay(data: Data, k: int) -> bool:
    if data.n > MAX_BOX_ROWS:
        return False
    most = data.n // MIN_BOX_ROWS_PER_CENTER.get(data.d, 1)
    if MIN_BOX_CENTERS.get(data.d, k + 1) <= k <= most:
        return True
    return (
        data.d in THIN_COLUMNS
        and MIN_THIN_CENTERS <= k <= data.n // THIN_ROWS_PER_CENTER
        and _is_thin(data, k)
    )


def _is_thin(data: Data, k: int) -> bool:
    """Whether the rows spread in few directions, at the scale of k clusters.

    In m directions, eight times the centres divide a typical D^2 by 8^(2 / m).
    """
    centers = data.take(np.arange(1, 2 * k, 2) * data.n // (2 * k))
    probe = data.subset(np.arange(THIN_PROBES) * (data.n // THIN_PROBES), np.ones(THIN_PROBES))
    labels, distances = np.empty(probe.n, np.int32), np.empty((2, probe.n))
    for some, out in zip((centers[::8].copy(), centers), distances, strict=True):
        make_search(probe, some).assign_and_measure(labels, out)
    coarse, fine = np.sort(distances)[:, probe.n // 2].tolist()
    return bool(coarse > THIN_RATIO * fine)


def try_boxes_once(data: Data, search: Search, labels: Array) -> bool:
    """Label the rows by boxes, if that pays in one pass. Returns whether it did."""
    k = len(search.center_array)
    if data.is_sparse or k < MIN_BOX_CENTERS_ONCE.get(data.d, k + 1):
        return False
    if not MIN_BOX_ROWS_ONCE <= data.n <= MAX_BOX_ROWS:
        return False
    longest = min(max(RUN_ROWS_PER_CENTER * k, MIN_RUN_ROWS), MAX_RUN_ROWS)
    n_runs = -(-data.n // (longest * data.n_threads)) * data.n_threads
    return BoxPass(search, labels, -(-data.n // n_runs)).in_range


def make_sums(search: Search, rows: Rows | None = None) -> Sums:
    return (SparseSums if isinstance(search, SparseSearch) else Sums)(search, rows)


def restart(strategy: Strategy) -> None:
    """Prepare for a run from the centres that the strategy's search now holds."""
    strategy.restart()
    if isinstance(strategy, Yinyang):
        strategy.search.arrange(group_order(strategy.search.center_array, strategy.group_size))
