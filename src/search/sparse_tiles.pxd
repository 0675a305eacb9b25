"""Dot products of one sparse row with a chunk of transposed centres (see transposed.pyx).

`width` and `is_float64` must be constants at each call, so that the sums stay in registers.
"""

from ..core.distances cimport Centers, center_at, doubles_at, value_at
from ..core.simd cimport (
    HALF, LANES, all_above, lane_numbers, load, load_d, mul_add, mul_add_d, prefetch_bytes, splat,
    splat_d, splat_i, store_d, sum_lanes_d, vd, vf,
)
from ..data.normalize cimport square_lanes
from ..data.sparse_rows cimport Entries, entry_at
from ..tiles.ranking cimport Ranking, add_to_ranking


cdef inline double trusted_share(const Entries* row) noexcept nogil:
    """A distance above this share of |x|^2 + |c|^2 has a relative error under 4e-13."""
    return (row.count + 8) * 3e-4


cdef inline double squared_length(const Entries* row) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    if row.scale == 1:
        return sum_lanes_d(square_lanes(row.values, row.count, row.is_float64))
    for i in range(row.count):
        total += entry_at(row, i) * entry_at(row, i)
    return total


cdef inline void four_dot_products(
    const Entries* row, const Centers* centers, Py_ssize_t first, bint is_float64, double* dots
) noexcept nogil:
    """Write the row's products with the centres from `first`, repeating the last if they run out.

    Their cache misses overlap, which those of one centre at a time would not.
    """
    cdef const char* center[4]
    cdef double totals[4]
    cdef Py_ssize_t i
    cdef int c
    for c in range(4):
        center[c], totals[c] = center_at(centers, min(first + c, centers.k - 1)), 0
    for i in range(row.count):
        for c in range(4):
            totals[c] += entry_at(row, i) * value_at(center[c], row.columns[i], is_float64)
    for c in range(4):
        dots[c] = totals[c]


cdef inline double two_dot_products(
    const Entries* row, const char* first, const char* second, bint is_float64, double* dots
) noexcept nogil:
    """Write the row's products with two centres to `dots`. Returns its squared length."""
    cdef double value, norm = 0, one = 0, other = 0
    cdef Py_ssize_t i
    for i in range(row.count):
        value = entry_at(row, i)
        norm += value * value
        one += value * value_at(first, row.columns[i], is_float64)
        other += value * value_at(second, row.columns[i], is_float64)
    dots[0], dots[1] = one, other
    return norm


cdef inline void add_entry(
    const Entries* row, Py_ssize_t i, const char* chunk, int width, bint is_float64, vd* dots
) noexcept nogil:
    cdef Py_ssize_t size = width * sizeof(vf)
    cdef const char* column = chunk + row.columns[i] * size
    cdef vd value = splat_d(entry_at(row, i))
    cdef int v
    prefetch_bytes(chunk + row.columns[i + row.lead] * size, size)
    for v in range(width if is_float64 else 2 * width):
        dots[v] = mul_add_d(value, doubles_at(column, v * HALF, is_float64), dots[v])


cdef inline bint estimate_chunk(
    const Entries* row, double norm, double least_share, const char* chunk,
    const double* center_norms, int width, bint is_float64, double* out,
) noexcept nogil:
    """Write |x|^2 + |c|^2 - 2 x.c to `out`, for each centre of a chunk.

    Returns whether every result is above `least_share` of |x|^2 + |c|^2.
    """
    cdef vd dots[8]
    cdef vd value, norms
    cdef Py_ssize_t i = 0
    cdef int v, count = width if is_float64 else 2 * width
    cdef bint accurate = True
    for v in range(8):
        dots[v] = splat_d(0)
    if count <= 2:  # so few sums would wait for each other, so odd entries get their own
        while i + 1 < row.count:
            add_entry(row, i, chunk, width, is_float64, dots)
            add_entry(row, i + 1, chunk, width, is_float64, dots + count)
            i += 2
        for v in range(count):
            dots[v] += dots[count + v]
    while i < row.count:
        add_entry(row, i, chunk, width, is_float64, dots)
        i += 1
    for v in range(count):
        norms = load_d(center_norms + v * HALF) + splat_d(norm)
        value = norms - dots[v] * splat_d(2)
        accurate &= all_above(value, norms * splat_d(least_share))
        store_d(out + v * HALF, value)
    return accurate


cdef inline float rank_chunk(
    const Entries* row, const char* chunk, const float* halves, Py_ssize_t first, int stride,
    int width, Ranking* rank,
) noexcept nogil:
    """Rank float centres by |c|^2 / 2 - x.c, in floats. Returns the row's squared length.

    The chunk has `stride` vectors for each column, of which `width` are used.
    """
    cdef vf dots[4]
    cdef vf score
    cdef const char* column
    cdef float value, norm = 0
    cdef Py_ssize_t i, size = stride * sizeof(vf)
    cdef int v
    for v in range(width):
        dots[v] = splat(0)
    for i in range(row.count):
        prefetch_bytes(chunk + row.columns[i + row.lead] * size, width * sizeof(vf))
        value, column = <float>entry_at(row, i), chunk + row.columns[i] * size
        norm += value * value
        for v in range(width):
            dots[v] = mul_add(splat(value), load(<const float*>column + v * LANES), dots[v])
    for v in range(width):
        score = load(halves + first + v * LANES) - dots[v]
        add_to_ranking(rank, score, lane_numbers() + splat_i(first + v * LANES))
    return norm
