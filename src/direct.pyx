"""Assignment by plain differences, columns across the lanes: for few centres, or few rows.

Nothing is packed, so wide rows stream from memory at its full speed.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from .distances cimport center_at, is_close, is_quick_float
from .frame cimport Frame
from .margins cimport lower_from_square, upper_from_square
from .nearest cimport Found, Leaders, Search
from .rows cimport BLOCK, Block, Rows
from .simd cimport (
    HEIGHT, held, held_d, padded, load, load_d, load_first, load_first_d, mul_add, mul_add_d, pieces, prefetch,
    splat, splat_d, sum_lanes, sum_lanes_d, vd, vf,
)

cdef enum:
    WIDTH = 5  # centres compared with HEIGHT rows at once: what the registers hold


cdef struct Lanes:
    # Floats or doubles; one field is used.
    vf narrow
    vd wide


cdef inline Lanes lanes_at(const char* values, int count, bint whole, bint wide) noexcept nogil:
    cdef Lanes lanes
    lanes.narrow, lanes.wide = splat(0), splat_d(0)
    if wide:
        lanes.wide = load_d(<double*>values) if whole else load_first_d(<double*>values, count)
    else:
        lanes.narrow = load(<float*>values) if whole else load_first(<float*>values, count)
    return lanes


cdef inline void add_squares(
    Lanes* totals, const char* const* rows, const char* const* centers, int width,
    Py_ssize_t offset, int count, bint whole, bint wide,
) noexcept nogil:
    cdef Lanes row[HEIGHT]
    cdef Lanes center
    cdef vf narrow
    cdef vd difference
    cdef int r, c
    for r in range(HEIGHT):
        row[r] = lanes_at(rows[r] + offset, count, whole, wide)
    for c in range(width):
        center = lanes_at(centers[c] + offset, 0, True, wide)
        if wide:
            center.wide = held_d(center.wide)
        else:
            center.narrow = held(center.narrow)
        for r in range(HEIGHT):
            if wide:
                difference = row[r].wide - center.wide
                totals[HEIGHT * c + r].wide = mul_add_d(difference, difference, totals[HEIGHT * c + r].wide)
            else:
                narrow = row[r].narrow - center.narrow
                totals[HEIGHT * c + r].narrow = mul_add(narrow, narrow, totals[HEIGHT * c + r].narrow)


cdef inline void compare(
    DirectSearch search, const char* const* rows, const char* const* ahead, Py_ssize_t pace,
    Py_ssize_t first, int width, bint wide, Leaders* leaders,
) noexcept nogil:
    """HEIGHT rows against `width` centres. Meanwhile, `ahead` is fetched at `pace` bytes a vector."""
    cdef Py_ssize_t label, offset = 0, fetched = 0, size = search.centers.row_bytes
    cdef const char* centers[WIDTH]
    cdef Lanes totals[4 * WIDTH]
    cdef double distance
    cdef int r, c
    for c in range(width):
        centers[c] = search.aligned + min(first + c, search.centers.k - 1) * padded(size, sizeof(vf))
        for r in range(HEIGHT):
            totals[HEIGHT * c + r].narrow, totals[HEIGHT * c + r].wide = splat(0), splat_d(0)
    while offset + <Py_ssize_t>sizeof(vf) <= size:
        for r in range(HEIGHT):
            prefetch(ahead[r] + fetched)
        fetched += pace
        add_squares(totals, rows, centers, width, offset, 0, True, wide)
        offset += sizeof(vf)
    if offset < size:
        add_squares(totals, rows, centers, width, offset, (size - offset) // (8 if wide else 4), False, wide)
    for c in range(width):
        label = first + c
        if label < search.centers.k and not search.hidden[label]:
            for r in range(HEIGHT):
                distance = (
                    sum_lanes_d(totals[HEIGHT * c + r].wide) if wide else sum_lanes(totals[HEIGHT * c + r].narrow)
                )
                leaders[r].label += (label - leaders[r].label) * (distance < leaders[r].best)
                leaders[r].second = min(leaders[r].second, max(leaders[r].best, distance))
                leaders[r].best = min(leaders[r].best, distance)


cdef inline void rank_rows(
    DirectSearch search, const char* const* rows, const char* const* next_rows, Py_ssize_t first,
    bint wide, Leaders* leaders,
) noexcept nogil:
    cdef Py_ssize_t k = search.centers.k, passes = pieces(k - first, WIDTH)
    cdef Py_ssize_t pace = pieces(sizeof(vf), passes), share = search.centers.row_bytes // passes
    cdef const char* ahead[HEIGHT]
    cdef int r
    for r in range(HEIGHT):
        ahead[r] = next_rows[r]
    while first < k:
        if k - first > 3:
            compare(search, rows, ahead, pace, first, WIDTH, wide, leaders)
        else:
            compare(search, rows, ahead, pace, first, 3, wide, leaders)
        first += WIDTH
        for r in range(HEIGHT):
            ahead[r] += share


@cython.final
cdef class DirectSearch(Search):
    cdef char* aligned  # the centres, each padded with zeros to whole vectors

    def __init__(self, Rows rows not None, centers):
        self.attach(rows, centers)
        self.aligned = <char*>rows.arena.zeros(self.capacity * padded(rows.row_bytes, sizeof(vf)))
        self.scale = Frame(rows).scale
        self.pair_cycles = 6 + rows.row_bytes / (2.0 * sizeof(vf))

    cdef int load(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        cdef Py_ssize_t c, size = self.centers.row_bytes
        self.centers.k = end
        for c in range(first, end):
            memcpy(self.aligned + c * padded(size, sizeof(vf)), center_at(&self.centers, c), size)
        return 0

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef Leaders leaders[HEIGHT]
        cdef Leaders* leader
        cdef const char* const* ahead
        cdef int top, r
        for top from 0 <= top < block.count by HEIGHT:
            for r in range(HEIGHT):
                leaders[r] = Leaders(first, INFINITY, INFINITY)
            ahead = &block.row[top + min(padded(self.rows.lead, HEIGHT), <Py_ssize_t>BLOCK)]
            if self.centers.wide:
                rank_rows(self, &block.row[top], ahead, first, True, leaders)
            else:
                rank_rows(self, &block.row[top], ahead, first, False, leaders)
            for r in range(top, min(top + HEIGHT, block.count)):
                leader = &leaders[r - top]
                # A sum of floats that overflowed is at least this.
                leader.second = min(leader.second, 1e308 if self.centers.wide else 1e38)
                if is_close(&self.centers, leader.best, leader.second) or not (
                    leader.best < leader.second
                    and (self.centers.wide or is_quick_float(leader.best))
                ):
                    leader[0] = self.compare_all(block.row[r], first)
                found.label[r] = leader.label
                if bounds:
                    found.upper[r] = upper_from_square(&self.centers, leader.best, self.scale)
                    found.lower[r] = lower_from_square(&self.centers, leader.second, self.scale)
        for r in range(block.count, BLOCK):
            found.label[r] = 0
