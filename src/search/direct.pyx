"""Assignment by plain differences, columns across the lanes: for few centres and many columns.

Nothing is transposed, so the rows stream from memory at its full speed.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from ..core.distances cimport capped_sum, center_at, is_close, is_quick_float
from ..core.lanes cimport Lanes, add_squared_gap, lane_total, lanes_at, last_lanes, same_lanes
from ..core.simd cimport HEIGHT, ceil_div, prefetch, round_up, vf
from ..data.rows cimport BLOCK, Block, Rows
from ..tiles.error_bounds cimport lower_from_square, upper_from_square
from ..tiles.packing cimport Frame
from .nearest cimport Found, Leaders, Search

cdef enum:
    WIDTH = 5  # centres compared with HEIGHT rows at once: what the registers hold


cdef inline void add_gaps(
    Lanes* totals, const Lanes* rows, const char* const* centers, int width, Py_ssize_t offset,
    bint is_float64,
) noexcept nogil:
    cdef Lanes center
    cdef int r, c
    for c in range(width):
        center = lanes_at(centers[c] + offset, is_float64)
        for r in range(HEIGHT):
            add_squared_gap(totals + HEIGHT * c + r, rows[r], center, is_float64)


cdef inline void compare(
    DirectSearch search, const char* const* rows, const char* const* ahead, Py_ssize_t pace,
    Py_ssize_t first, int width, bint is_float64, Leaders* leaders, double* squares,
) noexcept nogil:
    """HEIGHT rows against `width` centres. Meanwhile, `pace` bytes `ahead` are fetched a vector."""
    cdef Py_ssize_t label, offset = 0, fetched = 0, size = search.centers.row_bytes
    cdef Py_ssize_t k = search.centers.k
    cdef const char* centers[WIDTH]
    cdef Lanes totals[4 * WIDTH]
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
        for r in range(HEIGHT if label < k else 0):
            distance = lane_total(totals[HEIGHT * c + r], is_float64)
            if squares:
                squares[r * k + label] = distance
            if not search.hidden[label]:
                leaders[r].label += (label - leaders[r].label) * (distance < leaders[r].best)
                leaders[r].second = min(leaders[r].second, max(leaders[r].best, distance))
                leaders[r].best = min(leaders[r].best, distance)


cdef inline void rank_rows(
    DirectSearch search, const char* const* rows, const char* const* next_rows, Py_ssize_t first,
    bint is_float64, Leaders* leaders, double* squares,
) noexcept nogil:
    cdef Py_ssize_t k = search.centers.k, passes = ceil_div(k - first, WIDTH)
    cdef Py_ssize_t pace = ceil_div(sizeof(vf), passes), share = search.centers.row_bytes // passes
    cdef const char* ahead[HEIGHT]
    cdef int r
    for r in range(HEIGHT):
        ahead[r] = next_rows[r]
        leaders[r] = Leaders(first, INFINITY, INFINITY)
        prefetch(next_rows[r] + max(search.centers.row_bytes - 65, 0))  # the passes stop short
        prefetch(next_rows[r] + search.centers.row_bytes - 1)
    while first < k:
        if k - first > 2:
            compare(search, rows, ahead, pace, first, WIDTH, is_float64, leaders, squares)
        else:
            compare(search, rows, ahead, pace, first, 2, is_float64, leaders, squares)
        first += WIDTH
        for r in range(HEIGHT):
            ahead[r] += share


@cython.final
cdef class DirectSearch(Search):
    def __init__(self, Rows rows not None, centers):
        self.attach(rows, centers)
        self.stride = round_up(rows.row_bytes, sizeof(vf))
        self.aligned = <char*>rows.arena.zeros(self.capacity * self.stride)
        self.scale = Frame(rows).scale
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
        """`find`, which can also write squares[r * k + centre] for a whole block.

        They are quick distances, except that they may have overflowed or underflowed.
        """
        cdef const char* const* rows
        cdef Leaders leaders[HEIGHT]
        cdef Leaders* leader
        cdef int top, r, lead = round_up(self.rows.lead, HEIGHT)
        for top from 0 <= top < block.count by HEIGHT:
            rows = &block.row[top]
            if self.centers.is_float64:
                rank_rows(self, rows, rows + lead, first, True, leaders, squares)
            else:
                rank_rows(self, rows, rows + lead, first, False, leaders, squares)
            if squares:
                squares += HEIGHT * self.centers.k
            for r in range(top, min(top + HEIGHT, block.count)):
                leader = &leaders[r - top]
                leader.second = capped_sum(leader.second, self.centers.is_float64)
                if is_close(&self.centers, leader.best, leader.second) or not (
                    leader.best < leader.second
                    and (self.centers.is_float64 or is_quick_float(leader.best))
                ):
                    leader[0] = self.compare_all(block.row[r], first)
                found.label[r] = leader.label
                if bounds:
                    found.upper[r] = upper_from_square(&self.centers, leader.best, self.scale)
                    found.lower[r] = lower_from_square(&self.centers, leader.second, self.scale)
        for r in range(block.count, BLOCK):
            found.label[r] = 0
