"""A lower bound for each row and centre, for few centres and many columns.

After Elkan (2003), *Using the triangle inequality to accelerate k-means*, except that the bound is
on a difference of squared distances, called the gap.

The gap of a row x with centre a to a centre c is |x - c|^2 - |x - a|^2. When a moves by s and c by
t, it changes by 2 (x - a).(s - t) + gain, where gain = |c + t - a|^2 - |c - a|^2 - |s|^2. Only the
first term depends on the row, and it is at least -2 |x - a| |s - t|. Neighbours tend to move
together, so this loses much less than their two drifts would.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from ..core.distances cimport Centers, capped_sum, center_at, precise_distance, value_at
from ..core.simd cimport (
    LANES, bits_of, first_bits, less, load, mul_add, mul_sub, round_up, splat, store, vf,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block
from ..search.direct cimport DirectSearch
from ..search.nearest cimport Found
from ..tiles.error_bounds cimport FAR_DISTANCE, SHRINK, TINY_DISTANCE, TINY_SQUARE, WIDEN
from .strategy cimport RowBounds

cdef enum:
    MAX_ELKAN_CENTERS = 16  # with more, a row's bounds would outgrow one cache line

ELKAN_CENTER_LIMIT = MAX_ELKAN_CENTERS


def elkan_row_bytes():
    """The most memory that one row's lower bounds take."""
    return MAX_ELKAN_CENTERS * sizeof(float)


@cython.final
cdef class Elkan(RowBounds):
    """All values are in the search's scale. A row's gap to its own centre is stored as infinity."""

    cdef Py_ssize_t line  # floats for each row in `gaps`, and for each centre in the next two
    cdef float* gaps
    cdef float gains[MAX_ELKAN_CENTERS * MAX_ELKAN_CENTERS]  # lower bounds on gain, by [a][c]
    cdef float swings[MAX_ELKAN_CENTERS * MAX_ELKAN_CENTERS]  # upper bounds on 2 |s - t|
    cdef double* moves

    def __init__(self, DirectSearch search not None, labels):
        if search.capacity > MAX_ELKAN_CENTERS:
            raise ValueError(f"expected at most {MAX_ELKAN_CENTERS} centres")
        self.attach(search, labels)
        self.line = round_up(search.capacity, LANES)
        self.gaps = <float*>self.rows.arena.take(self.rows.n * self.line * sizeof(float))
        self.moves = <double*>self.rows.arena.take(search.capacity * self.rows.d * sizeof(double))

    cdef int measure_drift(self) except -1 nogil:
        cdef Py_ssize_t c, j, k = self.search.capacity, d = self.rows.d
        cdef const char* center
        for c in range(k):
            center = center_at(&self.search.centers, c)
            for j in range(d):
                self.moves[c * d + j] = value_at(center, j, self.rows.is_float64) - value_at(
                    self.previous + c * self.rows.row_bytes, j, self.rows.is_float64
                )
        return self.rows.team.run(<Task>self.pair_task, <void*>self, k, k * k * (40 + d / 2.0))

    cdef void pair_task(self, Py_ssize_t own, int _thread) noexcept nogil:
        """Fill in `gains` and `swings` for one centre against all the others.

        `tolerance` covers the rounding of the distances, and WIDEN that of the floats.
        """
        cdef const Centers* centers = &self.search.centers
        cdef Py_ssize_t c, d = centers.d, size = centers.row_bytes
        cdef const char* old = self.previous + own * size
        cdef const char* move = <char*>(self.moves + own * d)
        cdef double before, after, gain, swing, scale = self.search.scale
        cdef double tolerance = (d + 16) * 2.4e-16, moved = self.drift[own], far = FAR_DISTANCE ** 2
        for c in range(centers.k):
            before = precise_distance(old, self.previous + c * size, d, centers.is_float64) * scale
            after = precise_distance(old, center_at(centers, c), d, centers.is_float64) * scale
            gain = (after - before - tolerance * (after + before)) * scale - moved * moved
            gain -= (WIDEN - 1) * fabs(gain) + TINY_SQUARE
            self.gains[own * self.line + c] = 0 if c == own else min(gain, far)
            swing = sqrt(precise_distance(move, <char*>(self.moves + c * d), d, True)) * scale
            swing += tolerance * (moved + self.drift[c]) + TINY_DISTANCE
            self.swings[own * self.line + c] = 2 * WIDEN * swing

    cdef int list_violated(self, Py_ssize_t first, int size, int32_t* violated) noexcept nogil:
        """To rule out a centre, its gap must also exceed the rounding error of the definition."""
        cdef float* gaps = self.gaps + first * self.line
        cdef float* uppers = self.upper + first
        cdef float upper, tolerance = 4 * self.search.centers.tolerance
        cdef Py_ssize_t j, own, line = self.line
        cdef int r, count = 0
        cdef unsigned clear
        cdef vf gap, least
        for r in range(size):
            own, clear = self.labels[first + r], first_bits(LANES)
            upper = (uppers[r] + self.drift[own]) * WIDEN
            least = splat(upper * upper * tolerance + TINY_SQUARE)
            for j from 0 <= j < line by LANES:
                gap = mul_add(load(gaps + j), splat(SHRINK), load(&self.gains[own * line + j]))
                gap = mul_sub(splat(uppers[r]), load(&self.swings[own * line + j]), gap)
                store(gaps + j, gap)
                clear &= bits_of(less(least, gap))
            uppers[r], violated[count] = upper, r
            count += clear != first_bits(LANES)
            gaps += line
        return count

    cdef void relabel_block(self, const Block* block, int thread) noexcept nogil:
        cdef Found found
        cdef double squares[BLOCK * MAX_ELKAN_CENTERS]
        cdef Py_ssize_t c, r, row, k = self.search.capacity
        cdef double square, own, scale = self.search.scale, far = FAR_DISTANCE ** 2
        cdef double shrink = SHRINK - 2 * self.search.centers.tolerance
        # The most that underflow may have added to a sum of floats.
        cdef double least = 0 if self.rows.is_float64 else 1e-24
        cdef float* gaps
        (<DirectSearch>self.search).find_with(block, 0, True, &found, squares)
        for r in range(block.count):
            row = block.index[r]
            self.labels[row], self.upper[row] = found.label[r], found.upper[r]
            gaps, own = self.gaps + row * self.line, <double>found.upper[r] * found.upper[r] * WIDEN
            for c in range(k):
                square = capped_sum(squares[r * k + c], self.rows.is_float64) - least
                gaps[c] = min(square * scale * scale, far) * shrink - own
            for c in range(k, self.line):
                gaps[c] = INFINITY
            gaps[found.label[r]] = INFINITY
