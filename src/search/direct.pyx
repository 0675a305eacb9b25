"""Nearest centres by plain differences along each row, for few centres and many columns.

Nothing is transposed, so the rows stream from memory at its full speed.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from ..core.distances cimport capped_sum, center_at, is_close, is_quick_float
from ..core.lanes cimport (
    Lanes, add_squared_difference, lane_total, lanes_at, last_lanes, same_lanes,
)
from ..core.simd cimport HEIGHT, ceil_div, prefetch, round_up, vf
from ..data.rows cimport Block, Rows
from ..tiles.packing cimport Packer
from .collectors cimport add_distance, pad_labels, record_nearest
from .nearest cimport Found, NearestTwo, Search

cdef enum:
    DIRECT_WIDTH = 5  # centres compared with HEIGHT rows at once: as many as the registers hold


cdef inline void add_gaps(
    Lanes* totals, const Lanes* rows, const char* const* centers, int width, Py_ssize_t offset,
    bint is_float64,
) noexcept nogil:
    cdef Lanes center
    cdef int r, c
    for c in range(width):
        center = lanes_at(centers[c] + offset, is_float64)
        for r in range(HEIGHT):
            add_squared_difference(totals + HEIGHT * c + r, rows[r], center, is_float64)


cdef inline void compare(
    DirectSearch search, const char* const* rows, const char* const* ahead, Py_ssize_t pace,
    Py_ssize_t first, int width, bint is_float64, NearestTwo* nearest, double* squares,
) noexcept nogil:
    """Compare HEIGHT rows with `width` centres from `first`, updating `nearest` and any `squares`.

    For each vector that it reads, it prefetches `pace` more bytes of the rows in `ahead`.
    """
    cdef Py_ssize_t label, offset = 0, fetched = 0, size = search.centers.row_bytes
    cdef Py_ssize_t k = search.centers.k
    cdef const char* centers[DIRECT_WIDTH]
    cdef Lanes totals[4 * DIRECT_WIDTH]
    cdef Lanes values[HEIGHT]
    cdef double distance
    cdef int r, c
    for c in range(width):
        centers[c] = search.aligned + min(first + c, k - 1) * search.stride
        for r in range(HEIGHT):
            totals[HEIGHT * c + r] = same_lanes(0)
    while offset + <Py_ssize_t>sizeof(vf) <= size:
        for r in range(HEIGHT):
            prefetch(ahead[r] + fetched)
            values[r] = lanes_at(rows[r] + offset, is_float64)
        add_gaps(totals, values, centers, width, offset, is_float64)
        fetched += pace
        offset += sizeof(vf)
    if offset < size:
        for r in range(HEIGHT):
            values[r] = last_lanes(rows[r] + offset, size - offset, is_float64)
        add_gaps(totals, values, centers, width, offset, is_float64)
    for c in range(width):
        label = first + c
        if label >= k:
            continue
        for r in range(HEIGHT):
            distance = lane_total(totals[HEIGHT * c + r], is_float64)
            if squares:
                squares[r * k + label] = distance
            if not search.hidden[label]:
                add_distance(&nearest[r], label, distance)


cdef inline void rank_rows(
    DirectSearch search, const char* const* rows, const char* const* next_rows, Py_ssize_t first,
    bint is_float64, NearestTwo* nearest, double* squares,
) noexcept nogil:
    """Write to `nearest` the two nearest centres of HEIGHT rows, DIRECT_WIDTH centres in each pass.

    Each pass prefetches its share of `next_rows`.
    """
    cdef Py_ssize_t k = search.centers.k, passes = ceil_div(k - first, DIRECT_WIDTH)
    cdef Py_ssize_t pace = ceil_div(sizeof(vf), passes), share = search.centers.row_bytes // passes
    cdef const char* ahead[HEIGHT]
    cdef int r
    for r in range(HEIGHT):
        ahead[r] = next_rows[r]
        nearest[r] = NearestTwo(first, INFINITY, INFINITY)
        # The passes' prefetches stop short of the last two cache lines.
        prefetch(next_rows[r] + max(search.centers.row_bytes - 65, 0))
        prefetch(next_rows[r] + search.centers.row_bytes - 1)
    while first < k:
        if k - first > 2:
            compare(search, rows, ahead, pace, first, DIRECT_WIDTH, is_float64, nearest, squares)
        else:
            compare(search, rows, ahead, pace, first, 2, is_float64, nearest, squares)
        first += DIRECT_WIDTH
        for r in range(HEIGHT):
            ahead[r] += share


@cython.final
cdef class DirectSearch(Search):
    def __init__(self, Rows rows not None, centers):
        self.attach(rows, centers)
        self.stride = round_up(rows.row_bytes, sizeof(vf))
        self.aligned = <char*>rows.arena.zeros(self.capacity * self.stride)
        self.scale = Packer(rows).scale
        self.pair_cycles = 6 + rows.row_bytes / (2.0 * sizeof(vf))

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        cdef Py_ssize_t c
        self.centers.k = end
        for c in range(first, end):
            memcpy(self.aligned + c * self.stride, center_at(&self.centers, c), self.rows.row_bytes)
        return 0

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        self.find_with(block, first, bounds, found, NULL)

    cdef void find_with(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, double* squares
    ) noexcept nogil:
        """Like `find`. Unless `squares` is NULL, it also writes squares[r * k + centre].

        Those are as accurate as `quick_distance`, except that they may have overflowed or
        underflowed.
        """
        cdef const char* const* rows
        cdef NearestTwo nearest[HEIGHT]
        cdef NearestTwo* pair
        cdef int top, r, lead = round_up(self.rows.lead, HEIGHT)
        for top from 0 <= top < block.count by HEIGHT:
            rows = &block.row[top]
            if self.centers.is_float64:
                rank_rows(self, rows, rows + lead, first, True, nearest, squares)
            else:
                rank_rows(self, rows, rows + lead, first, False, nearest, squares)
            if squares:
                squares += HEIGHT * self.centers.k
            for r in range(top, min(top + HEIGHT, block.count)):
                pair = &nearest[r - top]
                pair.second = capped_sum(pair.second, self.centers.is_float64)
                if is_close(&self.centers, pair.best, pair.second) or not (
                    pair.best < pair.second
                    and (self.centers.is_float64 or is_quick_float(pair.best))
                ):
                    pair[0] = self.compare_all(block.row[r], first)
                record_nearest(found, r, pair, bounds, &self.centers, self.scale)
        pad_labels(found, block.count)
