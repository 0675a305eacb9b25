"""Means of the numbers that are present, and modes of the categories that are (Huang 1998).

Without categories, this minimises the objective of k-POD (Chi, Chi and Baraniuk 2016). A centre
keeps its value in a column where none of its rows has one.
"""

cimport cython
from libc.string cimport memset

from ..core.distances cimport doubles_at, last_doubles, set_value, value_at
from ..core.memory cimport address
from ..core.real cimport Real
from ..core.simd cimport HALF, ceil_div, mul_add_d, splat_d, sum_lanes_d, vd, where_equal_d
from ..data.rows cimport BLOCK, Block
from ..search.separable cimport SeparableSearch
from .members cimport MemberUpdate


cdef inline double add_numbers(
    const Block* block, const double* weights, const char* center, Py_ssize_t j, int count,
    bint is_float64, vd* offsets, vd* totals,
) noexcept nogil:
    """Add `count` columns from j to their sums, and return their cost.

    The sums are of offsets from the centre, so that values far from zero lose no digits.
    """
    cdef vd origin = last_doubles(center, j, count, is_float64)
    cdef vd value, gap, weight, offset = splat_d(0), total = offset, cost = offset
    cdef int r
    for r in range(block.count):
        if count == HALF:
            value = doubles_at(block.row[r], j, is_float64)
        else:
            value = last_doubles(block.row[r], j, count, is_float64)
        gap, weight = where_equal_d(value, value, value - origin), splat_d(weights[r])
        offset += weight * gap
        total += where_equal_d(value, value, weight)
        cost = mul_add_d(weight * gap, gap, cost)
    offsets[0] += offset
    totals[0] += total
    return sum_lanes_d(cost)


cdef inline double add_all_numbers(
    const Block* block, const double* weights, const char* center, Py_ssize_t d, bint is_float64,
    vd* offsets, vd* totals,
) noexcept nogil:
    cdef Py_ssize_t v, whole = d // HALF
    cdef double cost = 0
    for v in range(whole):
        cost += add_numbers(
            block, weights, center, v * HALF, HALF, is_float64, offsets + v, totals + v
        )
    if d % HALF:
        cost += add_numbers(
            block, weights, center, whole * HALF, d % HALF, is_float64, offsets + whole,
            totals + whole,
        )
    return cost


cdef inline void add_codes(
    const Real* codes, Py_ssize_t count, const Py_ssize_t* starts, double weight, double* tallies
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        tallies[starts[j] + <Py_ssize_t>codes[j]] += weight


@cython.final
cdef class Prototypes(MemberUpdate):
    """`n_levels` has a number for each categorical column. Its codes are below that, or -1.

    Of codes that have the same weight, the lowest is the mode.
    """

    cdef Py_ssize_t n_numeric, n_categorical, n_vectors, thread_bytes
    # Where each column's tallies start. The one before is for the code -1.
    cdef Py_ssize_t* starts
    cdef char* scratch

    def __init__(self, SeparableSearch search not None, n_levels):
        MemberUpdate.__init__(self, search)
        self.n_numeric, self.n_categorical = search.n_numeric, self.rows.d - search.n_numeric
        cdef const Py_ssize_t* sizes = <Py_ssize_t*>address(n_levels, "lq", self.n_categorical)
        cdef Py_ssize_t j
        self.starts = <Py_ssize_t*>self.rows.arena.take((len(n_levels) + 1) * sizeof(Py_ssize_t))
        self.starts[0] = 1
        for j in range(self.n_categorical):
            self.starts[j + 1] = self.starts[j] + sizes[j] + 1
        self.n_vectors = ceil_div(self.n_numeric, HALF)
        self.thread_bytes = 128 * ceil_div(
            2 * self.n_vectors * sizeof(vd) + self.starts[self.n_categorical] * sizeof(double), 128
        )
        self.scratch = <char*>self.rows.arena.take(self.rows.team.size * self.thread_bytes)

    cdef void review(self, Py_ssize_t cluster, char* planned, int thread) noexcept nogil:
        cdef vd* offsets = <vd*>(self.scratch + thread * self.thread_bytes)
        cdef vd* totals = offsets + self.n_vectors
        cdef double* tallies = <double*>(totals + self.n_vectors)
        cdef Block block
        cdef double weights[BLOCK]
        cdef double cost = 0, weight = 0
        cdef Py_ssize_t r, j, done = 0, d = self.n_numeric, count = self.n_categorical
        cdef bint is_float64 = self.rows.is_float64
        memset(offsets, 0, self.thread_bytes)
        while self.read_members(cluster, done, &block, weights, thread):
            done += BLOCK
            if is_float64:
                cost += add_all_numbers(&block, weights, planned, d, True, offsets, totals)
            else:
                cost += add_all_numbers(&block, weights, planned, d, False, offsets, totals)
            for r in range(block.count):
                weight += weights[r]
                if is_float64:
                    add_codes(<double*>block.row[r] + d, count, self.starts, weights[r], tallies)
                else:
                    add_codes(<float*>block.row[r] + d, count, self.starts, weights[r], tallies)
        for j in range(d):
            if (<double*>totals)[j]:
                set_value(
                    planned, j,
                    value_at(planned, j, is_float64) + (<double*>offsets)[j] / (<double*>totals)[j],
                    is_float64,
                )
        for j in range(count):
            cost += self.search.gamma * self.choose_mode(tallies, j, planned)
        self.groups[cluster].cost, self.groups[cluster].weight = cost, weight

    cdef double choose_mode(
        self, const double* tallies, Py_ssize_t j, char* planned
    ) noexcept nogil:
        """Write a categorical column's mode. Returns the weight that differs from the old one."""
        cdef Py_ssize_t code, mode = 0, column = self.n_numeric + j
        cdef double differing = 0, old = value_at(planned, column, self.rows.is_float64)
        tallies += self.starts[j]
        for code in range(self.starts[j + 1] - self.starts[j] - 1):
            differing += 0 if code == old else tallies[code]
            if tallies[code] > tallies[mode]:
                mode = code
        if tallies[mode]:
            set_value(planned, column, mode, self.rows.is_float64)
        return differing
