"""Means of the numbers that are present, and modes of the categories that are (Huang 1998).

Without categories, this minimises the objective of k-POD (Chi, Chi and Baraniuk 2016). A centre
keeps its value in a column where none of its rows has one.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..core.distances cimport doubles_at, last_doubles, set_value, value_at
from ..core.memory cimport address
from ..core.real cimport Real
from ..core.simd cimport (
    HALF, ceil_div, mul_add_d, round_up, splat_d, sum_lanes_d, vd, where_equal_d,
)
from ..data.rows cimport BLOCK, Block
from ..search.separable cimport SeparableSearch
from .members cimport Group, MemberUpdate

# A cost or a weight that falls to this share of its peak has lost three digits, and is recounted.
cdef double MIN_SHARE_OF_PEAK = 2.0 ** -10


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
    vd* offsets,
) noexcept nogil:
    """The columns' weights follow their offsets."""
    cdef Py_ssize_t v, whole = d // HALF
    cdef vd* totals = offsets + ceil_div(d, HALF)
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

    cdef Py_ssize_t n_numeric, n_categorical, n_vectors, n_tallies
    # Where each column's tallies start. The one before is for the code -1.
    cdef Py_ssize_t* starts
    cdef double* tallies  # for each thread
    # For each cluster: its columns' offsets and weights, the centre that they were measured from,
    # and the largest cost and weight that it has had since all its rows were added.
    cdef vd* sums
    cdef char* origins
    cdef double* peaks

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
        self.n_tallies = round_up(self.starts[self.n_categorical], 16)
        arena = self.rows.arena
        self.tallies = <double*>arena.take(self.rows.team.size * self.n_tallies * sizeof(double))
        self.sums = <vd*>arena.take(self.k * 2 * self.n_vectors * sizeof(vd))
        self.origins = <char*>arena.take(self.k * self.rows.row_bytes)
        self.peaks = <double*>arena.take(2 * self.k * sizeof(double))
        if not self.n_categorical:  # to keep every cluster's tallies would take too much memory
            self.max_moves = self.rows.n // 4
            self.moves = <int32_t*>arena.take(2 * self.max_moves * sizeof(int32_t))

    cdef void review(self, Py_ssize_t cluster, char* planned, int thread) noexcept nogil:
        cdef Group* group = self.groups + cluster
        cdef double* offsets = <double*>(self.sums + 2 * cluster * self.n_vectors)
        cdef double* totals = offsets + self.n_vectors * HALF
        cdef double* tallies = self.tallies + thread * self.n_tallies
        cdef double* peaks = self.peaks + 2 * cluster
        cdef char* origin = self.origins + cluster * self.rows.row_bytes
        cdef Block block
        cdef double weights[BLOCK]
        cdef double step, cost = group.cost, weight = group.weight, saving = 0, lightest = INFINITY
        cdef Py_ssize_t r, j, done = 0, d = self.n_numeric, count = self.n_categorical
        cdef bint is_float64 = self.rows.is_float64
        memset(tallies, 0, self.n_tallies * sizeof(double))
        if not weight:
            memset(offsets, 0, 2 * self.n_vectors * sizeof(vd))
            peaks[0] = peaks[1] = 0
        else:
            for j in range(d):
                step = value_at(planned, j, is_float64) - value_at(origin, j, is_float64)
                cost += step * (totals[j] * step - 2 * offsets[j])
                offsets[j] -= totals[j] * step
        memcpy(origin, planned, self.rows.row_bytes)
        peaks[0] = max(peaks[0], cost)
        while self.read_members(cluster, done, &block, weights, thread):
            done += BLOCK
            if is_float64:
                cost += add_all_numbers(&block, weights, planned, d, True, <vd*>offsets)
            else:
                cost += add_all_numbers(&block, weights, planned, d, False, <vd*>offsets)
            for r in range(block.count):
                weight += weights[r]
            for r in range(block.count):
                if is_float64:
                    add_codes(<double*>block.row[r] + d, count, self.starts, weights[r], tallies)
                else:
                    add_codes(<float*>block.row[r] + d, count, self.starts, weights[r], tallies)
        for j in range(d):
            if totals[j]:
                step, lightest = offsets[j] / totals[j], min(lightest, totals[j])
                saving += step * offsets[j]
                set_value(planned, j, value_at(planned, j, is_float64) + step, is_float64)
        for j in range(count):
            cost += self.search.gamma * self.choose_mode(tallies, j, planned)
        group.cost, group.weight = cost, weight
        peaks[0], peaks[1] = max(peaks[0], cost), max(peaks[1], weight)
        group.is_stale = self.lists_moves and not (
            cost - saving >= MIN_SHARE_OF_PEAK * peaks[0]
            and (not self.rows.weights or lightest >= MIN_SHARE_OF_PEAK * peaks[1])
        )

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
