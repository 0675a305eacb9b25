"""Decides which kernel runs when, from the shape of the data and the memory that may be spent.

`make_search` chooses how to find nearest centres, `choose_strategy` how Lloyd's steps skip work,
`arrange` the layout in which rows are read, and the rest the precision of approximate scores.
All give the same labels, so those choices affect only time and memory. Each kernel reports its own
memory.

The one rule kept elsewhere is `assign_if_small`, which must answer before any of this is set up.
"""

import math
from typing import NamedTuple

import numpy as np

from .._data.input.sparse import Csr
from .._data.memory import DENSE_SHARE, SPARE_SCRATCH, Data
from .._data.source import Source
from .._kernels.data.rows import Rows
from .._kernels.lloyd.elkan import ELKAN_CENTER_LIMIT, Elkan, elkan_row_bytes
from .._kernels.lloyd.filtering import Filtering, filtering_row_bytes
from .._kernels.lloyd.hamerly import Hamerly
from .._kernels.lloyd.hamerly_cached import CachedHamerly, hamerly_cache_row_bytes
from .._kernels.lloyd.packed import PackedRows, packed_row_bytes
from .._kernels.lloyd.row_cache import cached_row_sizes, scratch_row_bytes
from .._kernels.lloyd.strategy import Strategy
from .._kernels.lloyd.yinyang import GROUP_BOUND_BYTES, GROUP_UNIT, MAX_GROUPED_TASK_ROWS, Yinyang
from .._kernels.lloyd.yinyang_drifts import MAX_EPOCHS, epoch_bytes
from .._kernels.search.bisection import BisectionSearch
from .._kernels.search.box_lists import MAX_BOXED_LENGTH, BoxLists
from .._kernels.search.box_search import BoxPass
from .._kernels.search.direct import DirectSearch
from .._kernels.search.metrics import SparseManhattan
from .._kernels.search.nearest import Search
from .._kernels.search.nearest_lists import NearestLists
from .._kernels.search.queries import Queries
from .._kernels.search.separable import SeparableSearch
from .._kernels.search.small import SmallSearch, vector_operations
from .._kernels.search.sparse_search import SparseSearch
from .._kernels.search.tables import DistanceTable, MatrixTable, SearchTable
from .._kernels.search.tiled import MAX_QUANTISED_COLUMNS, MAX_TILED_COLUMNS, TiledSearch
from .._kernels.update.center_update import CenterUpdate
from .._kernels.update.medians import Medians
from .._kernels.update.prototypes import Prototypes
from .._kernels.update.sparse_sums import SparseSums
from .._kernels.update.sums import Sums
from .._util.types import Array
from .called import called_search
from .center_groups import group_order

# Layouts

# Dense rows are read as sparse ones if at most this share of their values is not zero, and a call
# has this many columns, and this many products of a value and a centre, to pay for the conversion.
MAX_SPARSE_SHARE, MIN_SPARSE_COLUMNS, MIN_SPARSE_PRODUCTS, MIN_SPARSE_CENTERS = 1 / 32, 64, 1e7, 16
# Reading one row of a column-major matrix takes a cache line for each value. A fit reads many
# single rows, so from this many columns a row-major copy pays.
MIN_COPIED_COLUMNS, SPARE_COPY_BYTES = 16, 8 << 20
SPARE_FLOAT_BYTES = 24 << 20  # for a copy of rows that would be converted again at every step
PASSES_PER_FIT = 8  # about, counting only the rows that each step reads

# Searches

# With fewer rows, preparing the centres takes longer than comparing with each of them.
MIN_FILTERED_ROWS = 6
# With more vector operations in a pass, tiles make up for their set-up over many passes.
MAX_SMALL_OPERATIONS = 1000
MIN_BISECTED_PAIRS = 30_000  # of a row and a centre, in one column, pay for sorting the centres
# Plain differences beat tiles while transposing a row costs more than its products with the
# centres: up to this many centres, with at least this many columns for each.
MAX_DIRECT_CENTERS, DIRECT_COLUMNS_PER_CENTER = 16, 32

# Precisions

# Scoring in 16 or 8 bits pays once rows are wide enough to outweigh scaling the sums, and once rows
# and centres are many enough to outweigh quantising each other.
MIN_QUANTISED_ROWS = 192
MIN_SHORT_COLUMNS, MIN_SHORT_CENTERS = 7, 24
MIN_BYTE_COLUMNS, MIN_BYTE_CENTERS, MIN_BYTE_VALUES = 12, 96, 3072  # values in all the centres
# Greedy seeding quantises its sample once for all its steps, which pays from about here.
MIN_GREEDY_QUANTISED_CENTERS, MIN_GREEDY_BYTE_COLUMNS = 64, 24
# Its sample has this many rows for each centre, and up to twice as many for thousands of centres.
# Fewer make the scores noisier, and the seeds worse. Very sparse rows have few neighbours, and are
# quick to score, so enough are taken to hold SAMPLED_VALUES for each centre.
ROWS_PER_CENTER, SAMPLED_VALUES = 16, 128
MIN_PACKED_SHORT_COLUMNS = 4  # with fewer, packing in 16 bits saves no memory

# Lloyd's strategies

MIN_BOUNDED_ROWS = 600  # with fewer, keeping bounds costs more than it saves
# A strategy may spend as much memory as X takes, and this much more. PackedRows and Yinyang may add
# SPARE_ROW_BYTES for each row. More would let the quicker strategies run on more inputs.
SPARE_STRATEGY_BYTES, SPARE_ROW_BYTES = 32 << 20, 8

# The filtering algorithm. For each number of columns, the centres from which sorting the rows into
# boxes pays: over a whole fit, and in a single pass.
MIN_BOX_CENTERS = {1: 4, 2: 6, 3: 12, 4: 16, 5: 96}
MIN_BOX_CENTERS_ONCE = {2: 128, 3: 192, 4: 512}
MIN_BOX_ROWS_PER_CENTER = {5: 100}  # with fewer, a leaf's box meets too many centres
MIN_BOX_ROWS_ONCE = 5000  # with fewer, a single pass does not pay for the sort
MAX_BOXED_LIST_COLUMNS = 2  # with more, too many centres could be among a box's nearest few
MAX_BOX_ROWS = 2**31 - 1  # row numbers are int32
FREE_BOX_BYTES = 12  # of each sorted row, which fit within the 48 bytes that any row may take
# With more columns, boxes still pay for many centres and rows, if the rows are "thin": their
# intrinsic dimension is under 2.6. That makes the ratio in `_is_thin` exceed THIN_RATIO.
THIN_COLUMNS, MIN_THIN_CENTERS, THIN_ROWS_PER_CENTER, THIN_RATIO = range(5, 9), 48, 200, 5
THIN_PROBES = 512  # rows sampled for that test; more are surer, but slower
# A single pass sorts the rows in runs. Longer runs leave the cache, and in shorter ones each box
# meets more centres.
BOX_RUN_ROWS_PER_CENTER, MIN_BOX_RUN_ROWS, MAX_BOX_RUN_ROWS = 64, 32_000, 200_000

# Packed tiles beat gathering single rows while ranking a row takes few operations. Each centre
# takes one for each 32-bit word of the row, and RANKING_WORK more.
MAX_PACKED_CENTERS, MAX_PACKED_WORK, RANKING_WORK = 36, 800, 7
# With more columns they lose on well separated clusters, except for these numbers of centres.
MAX_PACKED_COLUMNS, WIDE_PACKED_CENTERS, MAX_WIDE_PACKED_COLUMNS = 24, (3, 4), 128

MIN_ELKAN_CENTERS = 4  # with fewer, Hamerly's one lower bound does about as well

# Yinyang pays from GROUPED_CENTERS centres, or from fewer if they hold this many values in all.
GROUPED_CENTERS, MIN_GROUPED_CENTERS, MIN_GROUPED_VALUES = 192, 32, 3000
MIN_GROUPED_ROWS = 2000  # with fewer, forming the groups takes longer than they save
# Every step reads all the bounds, which favours large groups, and scans a few groups, which
# favours small ones. The two balance at a size of GROUP_SCALE * sqrt(k / d).
GROUP_SCALE, MAX_GROUPS = 5.5, 256
# Shares of the memory budget that is left, taken in turn by the threads' scratch, the cache of
# quantised rows, and the centres' past positions. The bounds get the rest.
SCRATCH_SHARE, CACHE_SHARE, PAST_SHARE = 0.3, 0.6, 0.4
# Every step measures each centre's distance to each of its past positions, which takes this many
# rows to pay for.
ROWS_PER_PAST_CENTER = 3

# Hamerly's 16-bit cache pays once the average row has been read again CACHE_AFTER_READS times.
# Rows that can be read in place must also shrink by MIN_SAVED_BYTES.
CACHE_AFTER_READS, MIN_SAVED_BYTES, MIN_CACHED_COLUMNS = 1.2, 100, 5


def arrange(source: Source, k: int, is_fit: bool = False) -> None:
    """Copy the rows into a layout that is quicker for k centres, if that pays and memory allows."""
    data = source.in_memory
    if not data or data.is_arranged or data.selection is not None or data.is_mapped:
        return
    data.is_arranged = is_fit
    if isinstance(data.matrix, Csr):
        return
    if data.is_filled_in or not data.metric.is_euclidean:
        if is_fit:
            convert_once(data)
        return
    work = k * (PASSES_PER_FIT if is_fit else 1)
    if (
        data.d >= MIN_SPARSE_COLUMNS
        and work >= MIN_SPARSE_CENTERS
        and data.n * data.d * work >= MIN_SPARSE_PRODUCTS
        and not data.metric.normalize
        and data.probe_nonzeros() <= MAX_SPARSE_SHARE * data.d
        and data.make_sparse(1.5 * MAX_SPARSE_SHARE)
    ):
        return
    is_scattered = (data.d >= MIN_COPIED_COLUMNS and data.is_column_major) or data.is_narrow_view
    if is_fit and (is_scattered or data.scaling):
        # Yinyang makes better use of the memory, with its own cache. Scaling is to copy little.
        room = 0 if data.scaling or _yinyang_pays(data, k) else data.memory_budget
        if data.n * data.d * data.dtype.itemsize <= room + SPARE_COPY_BYTES:
            data.make_row_major()


def convert_once(data: Data) -> None:
    """For methods that read every row at each step: copy them as floats, if memory allows."""
    if isinstance(data.matrix, Csr) or data.rows().contiguous or data.is_mapped:
        return
    size = len(data.matrix[0]) * data.d * data.dtype.itemsize
    if size <= max(data.memory_budget, 0) + SPARE_FLOAT_BYTES:
        data.make_row_major()


def make_cost_search(data: Data, centers: Array, squares: bool = False) -> Search:
    """A search under any metric, which can also give every cost. Some can square them."""
    metric = data.metric
    if metric.function:
        return called_search(data, centers, squares, metric.function)
    if data.is_sparse and metric.is_euclidean:
        return SparseSearch(data.rows(), centers)
    if data.is_sparse:
        return SparseManhattan(data.rows(), centers, squares)
    term = "present squares" if metric.skips_gaps else "squares"
    term = "magnitudes" if metric.name == "manhattan" else term
    return SeparableSearch(data.rows(), centers, term, len(metric.n_levels), metric.gamma, squares)


def make_table(data: Data, points: Array) -> DistanceTable:
    """Distances, not squared, except that those of the cosine metric are 2 - 2 cos."""
    name = data.metric.name
    if name == "precomputed":
        return MatrixTable(data.rows(), len(points))
    roots = name in ("euclidean", "haversine", "mixed")
    return SearchTable(make_cost_search(data, points), name == "haversine", roots)


def make_search(data: Data, centers: Array, for_leads: bool = False) -> Search:
    """The quickest way to find the nearest of these centres, which it reads in place.

    With `for_leads`, its bounds are tight, and do not depend on the threads.
    """
    if not data.metric.is_euclidean:
        return make_cost_search(data, centers)
    rows, k = data.rows(), len(centers)
    if data.is_sparse:
        return SparseSearch(rows, centers, exact=data.was_dense)
    if data.n < MIN_FILTERED_ROWS:
        return Search(rows, centers)
    if vector_operations(data.n, k, data.d) <= MAX_SMALL_OPERATIONS:
        return SmallSearch(rows, centers)
    if data.d > MAX_TILED_COLUMNS or (
        k <= MAX_DIRECT_CENTERS and data.d >= DIRECT_COLUMNS_PER_CENTER * max(k, 4)
    ):
        return DirectSearch(rows, centers)
    bits = search_bits(data.n, k, data.d)
    return TiledSearch(rows, centers, max(bits, 16) if for_leads else bits, adaptive=not for_leads)


def make_search_once(data: Data, centers: Array) -> Search:
    """The same for one pass, which needs no bounds."""
    is_line = data.d == 1 and data.metric.is_euclidean and not data.is_sparse
    if is_line and data.n * len(centers) >= MIN_BISECTED_PAIRS:
        return BisectionSearch(data.rows(), centers)
    return make_search(data, centers)


def make_list_search(data: Data, centers: Array) -> Search:
    """For `NearestLists`, which compares with every centre unless it is given tiles."""
    if data.is_sparse:
        return SparseSearch(data.rows(), centers)
    if data.n < MIN_FILTERED_ROWS or data.d > MAX_TILED_COLUMNS:
        return Search(data.rows(), centers)
    return TiledSearch(data.rows(), centers, search_bits(data.n, *centers.shape), adaptive=True)


def make_queries(centers: Array, lists: bool) -> Queries:
    """For rows that come a few at a time, so that packing the centres once serves them all."""
    rows, (k, d) = Data(centers).rows(), centers.shape
    if d > MAX_TILED_COLUMNS:
        return Queries(DirectSearch(rows, centers), lists)
    bits = search_bits(MIN_QUANTISED_ROWS, k, d)
    return Queries(TiledSearch(rows, centers, bits, adaptive=True), lists)


def search_bits(n: int, k: int, d: int) -> int:
    """The precision in which an adaptive tiled search starts."""
    if n < MIN_QUANTISED_ROWS or not MIN_SHORT_COLUMNS <= d <= MAX_QUANTISED_COLUMNS:
        return 32
    if d >= MIN_BYTE_COLUMNS and k >= MIN_BYTE_CENTERS and k * d >= MIN_BYTE_VALUES:
        return 8
    return 16 if k >= MIN_SHORT_CENTERS else 32


class GreedyScoring(NamedTuple):
    bits: int  # the precision in which dense rows start
    divides: bool  # whether a large sample is cut into cells
    rows_per_center: int  # in the sample


def greedy_scoring(data: Data, k: int) -> GreedyScoring:
    """How greedy seeding scores its candidates.

    Rows that are mostly zeros are scored in floats, and all together, so that they get the same
    seeds as their sparse form.
    """
    size = int(min(max(8 * math.log2(k / 128), ROWS_PER_CENTER), 2 * ROWS_PER_CENTER))
    if data.given_d < MIN_SHORT_COLUMNS or k < MIN_GREEDY_QUANTISED_CENTERS:
        return GreedyScoring(32, True, size)
    row_values = data.probe_nonzeros()
    if row_values < 1.5 * DENSE_SHARE * data.given_d:
        return GreedyScoring(32, False, max(size, int(SAMPLED_VALUES / max(row_values, 1))))
    return GreedyScoring(8 if data.d >= MIN_GREEDY_BYTE_COLUMNS else 16, True, size)


def _packed_bits(d: int) -> int:
    """The precision in which `PackedRows` stores its copy of the rows."""
    return 16 if MIN_PACKED_SHORT_COLUMNS <= d <= MAX_QUANTISED_COLUMNS else 32


def choose_strategy(data: Data, k: int, shares_budget: bool = False) -> Strategy:
    """The quickest strategy for Lloyd's steps that fits the memory budget.

    With `shares_budget`, half of the budget is left for a second strategy.
    """
    centers = np.empty((k, data.d), data.dtype)
    search, labels = make_search(data, centers), np.empty(data.n, np.int32)
    if data.n < MIN_BOUNDED_ROWS or isinstance(search, SmallSearch):
        return Strategy(search, labels)
    if not data.metric.is_euclidean:
        return Hamerly(search, labels)
    if data.is_sparse:  # bounds take a pass over the centres, which may outweigh all of X
        return (Strategy if centers.nbytes > data.nbytes else Hamerly)(search, labels)
    budget = _row_budget(data) // (2 if shares_budget else 1)
    free_bytes = 0 if shares_budget else FREE_BOX_BYTES
    if filtering_row_bytes(search.rows) <= budget + free_bytes and _boxes_pay(data, k):
        boxes = Filtering(search, labels)
        if boxes.in_range:
            return boxes
        del boxes
        search = make_search(data, centers)  # frees their memory
    bits = _packed_bits(data.d)
    if _packing_pays(data, k, bits, budget + SPARE_ROW_BYTES):
        return PackedRows(search, labels, bits)
    if isinstance(search, DirectSearch) and _elkan_pays(k, budget):
        return Elkan(search, labels)
    if isinstance(search, TiledSearch) and _yinyang_pays(data, k, search.n_dominant > 0):
        return _make_yinyang(data, search, labels, budget + SPARE_ROW_BYTES)
    if _caching_pays(data, search, budget):
        return CachedHamerly(search, labels, CACHE_AFTER_READS)
    return Hamerly(search, labels)


def _elkan_pays(k: int, budget: int) -> bool:
    return MIN_ELKAN_CENTERS <= k <= ELKAN_CENTER_LIMIT and elkan_row_bytes() <= budget


def _yinyang_pays(data: Data, k: int, has_dominant_column: bool = False) -> bool:
    """A dominant column parts the centres into groups that are far from each other."""
    min_centers = 0 if has_dominant_column else min(MIN_GROUPED_VALUES / data.d, GROUPED_CENTERS)
    min_centers = max(min_centers, MIN_GROUPED_CENTERS)
    return k >= min_centers and data.n >= MIN_GROUPED_ROWS


def _make_yinyang(data: Data, search: TiledSearch, labels: Array, budget: float) -> Yinyang:
    """Divide the budget among Yinyang's parts. All sizes are in bytes for each row of X."""
    k, past_bytes = len(search.center_array), epoch_bytes(search) / data.n
    scratch_bytes = scratch_row_bytes(data.d) * data.n_threads / data.n
    task_rows = min(int(SCRATCH_SHARE * budget / scratch_bytes), MAX_GROUPED_TASK_ROWS)
    budget -= task_rows * scratch_bytes
    sizes = [size for size in cached_row_sizes(search) if size <= CACHE_SHARE * budget]
    cache_bytes = max(sizes, default=0)
    budget -= cache_bytes
    n_past = min(MAX_EPOCHS - 1, data.n // (ROWS_PER_PAST_CENTER * k))
    n_past = min(n_past, int(PAST_SHARE * budget / past_bytes))
    n_groups = min(max((budget - n_past * past_bytes) // GROUP_BOUND_BYTES, 1), MAX_GROUPS)
    best_size = GROUP_SCALE * math.sqrt(k / data.d)
    size = GROUP_UNIT * max(math.ceil(k / n_groups / GROUP_UNIT), round(best_size / GROUP_UNIT))
    return Yinyang(search, labels, size, n_past + 1, cache_bytes, task_rows)


def _row_budget(data: Data) -> int:
    """The bytes that a strategy may spend for each row.

    The threads' scratch is taken out of it, but never for rows narrow enough for `Filtering`. That
    strategy changes the order of the sums, so choosing it must not depend on the number of threads.
    """
    scratch = max(data.n_threads * data.thread_bytes - SPARE_SCRATCH, 0)
    return (min(data.memory_budget - scratch, 8 * data.n * data.d) + SPARE_STRATEGY_BYTES) // data.n


def _packing_pays(data: Data, k: int, bits: int, budget: int) -> bool:
    return (
        data.d <= (MAX_WIDE_PACKED_COLUMNS if k in WIDE_PACKED_CENTERS else MAX_PACKED_COLUMNS)
        and k <= MAX_PACKED_CENTERS
        and k * (data.d * bits // 32 + RANKING_WORK) <= MAX_PACKED_WORK
        and packed_row_bytes(data.d, bits) <= budget
    )


def _caching_pays(data: Data, search: Search, budget: int) -> bool:
    size = hamerly_cache_row_bytes(data.d)
    if not MIN_CACHED_COLUMNS <= data.d <= MAX_QUANTISED_COLUMNS or size >= budget:
        return False
    if data.metric.name == "cosine" or not search.rows.contiguous:
        return True
    # Plain differences already stream floats about as fast as their copy could be unpacked.
    if data.dtype.itemsize == 4 and not isinstance(search, TiledSearch):
        return False
    return size + MIN_SAVED_BYTES <= data.d * data.dtype.itemsize


def _boxes_pay(data: Data, k: int) -> bool:
    if data.n > MAX_BOX_ROWS:
        return False
    max_centers = data.n // MIN_BOX_ROWS_PER_CENTER.get(data.d, 1)
    if MIN_BOX_CENTERS.get(data.d, k + 1) <= k <= max_centers:
        return True
    return (
        data.d in THIN_COLUMNS
        and MIN_THIN_CENTERS <= k <= data.n // THIN_ROWS_PER_CENTER
        and _is_thin(data, k)
    )


def _is_thin(data: Data, k: int) -> bool:
    """Whether the rows have a low intrinsic dimension, at the scale of k clusters.

    In m dimensions, eight times as many centres divide the typical squared distance to the nearest
    one by 8^(2 / m). This measures that ratio on a sample.
    """
    centers = data.take(np.arange(1, 2 * k, 2) * data.n // (2 * k))
    probe = data.subset(np.arange(THIN_PROBES) * (data.n // THIN_PROBES), np.ones(THIN_PROBES))
    labels, distances = np.empty(probe.n, np.int32), np.empty((2, probe.n))
    for some, out in zip((centers[::8].copy(), centers), distances, strict=True):
        make_search(probe, some).assign_and_measure(labels, out)
    coarse, fine = np.sort(distances)[:, probe.n // 2].tolist()
    return bool(coarse > THIN_RATIO * fine)


def try_filtering_once(data: Data, search: Search, labels: Array) -> bool:
    """Write `labels` by the filtering algorithm, if that pays in one pass. Says if it did."""
    k = len(search.center_array)
    if (
        data.is_sparse
        or not data.metric.is_euclidean
        or k < MIN_BOX_CENTERS_ONCE.get(data.d, k + 1)
    ):
        return False
    if not MIN_BOX_ROWS_ONCE <= data.n <= MAX_BOX_ROWS:
        return False
    return BoxPass(search, labels, _box_run_rows(data, k)).in_range


def make_lists(data: Data, search: Search, length: int) -> NearestLists | BoxLists:
    """The quickest way to list each row's `length` nearest centres, by a `make_list_search`."""
    lists, k = NearestLists(search), len(search.center_array)
    if (
        isinstance(search, TiledSearch)
        and data.d <= MAX_BOXED_LIST_COLUMNS
        and length <= MAX_BOXED_LENGTH
        and max(MIN_BOX_ROWS_ONCE, 8 * k) <= data.n <= MAX_BOX_ROWS
    ):
        return BoxLists(lists, _box_run_rows(data, k))
    return lists


def _box_run_rows(data: Data, k: int) -> int:
    longest = min(max(BOX_RUN_ROWS_PER_CENTER * k, MIN_BOX_RUN_ROWS), MAX_BOX_RUN_ROWS)
    n_runs = -(-data.n // (longest * data.n_threads)) * data.n_threads
    return -(-data.n // n_runs)


def make_sums(search: Search, rows: Rows | None = None) -> Sums:
    """The cluster sums that suit a search, over its own rows or over a reordered copy, `rows`."""
    return (SparseSums if isinstance(search, SparseSearch) else Sums)(search, rows)


def make_update(data: Data, search: Search, rows: Rows | None = None) -> CenterUpdate:
    """What finds the centres with the least cost under the data's metric."""
    if not isinstance(search, SeparableSearch):
        return make_sums(search, rows)
    if data.metric.name == "manhattan":
        return Medians(search)
    return Prototypes(search, np.array(data.metric.n_levels, np.intp))


def restart(strategy: Strategy) -> None:
    """Prepare for a run from the centres that the strategy's search now holds."""
    strategy.restart()
    if isinstance(strategy, Yinyang):
        strategy.search.arrange(group_order(strategy.search.center_array, strategy.group_size))
