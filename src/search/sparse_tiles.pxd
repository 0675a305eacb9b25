"""Dot products of one sparse row with a chunk of transposed centres (see transposed.pyx).

`width` and `is_float64` must be constants at each call, so that the sums stay in registers.
"""

from ..core.distances cimport doubles_at, value_at
from ..core.simd cimport (
    HALF, LANES, all_above, lane_numbers, load, load_d, mul_add, mul_add_d, prefetch_bytes, splat,
    splat_d, splat_i, store_d, vd, vf,
)
from ..data.sparse_rows cimport Entries, entry_at
from ..tiles.ranking cimport Ranking, add_to_ranking


cdef inline double trusted_share(const Entries* row) noexcept nogil:
    """A distance above this share of |x|^2 + |c|^2 has a relative error under 4e-13."""
    return (row.count + 8) * 3e-4


cdef inline double dot_product(
    const Entries* row, const char* center, bint is_float64
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(row.count):
        total += entry_at(row, i) * value_at(center, row.columns[i], is_float64)
    return total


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


cdef inline bint estimate_chunk(
    const Entries* row, double norm, double least_share, const char* chunk,
    const double* center_norms, int width, bint is_float64, double* out,
) noexcept nogil:
    """Write |x|^2 + |c|^2 - 2 x.c to `out`, for each centre of a chunk.

    Returns whether every result is above `least_share` of |x|^2 + |c|^2.
    """
    cdef vd dots[8]
    cdef vd value, norms
    cdef const char* column
    cdef Py_ssize_t i
    cdef int v, count = width if is_float64 else 2 * width
    cdef bint accurate = True
    for v in range(count):
        dots[v] = splat_d(0)
    for i in range(row.count):
        column = chunk + <Py_ssize_t>row.columns[i + row.lead] * width * sizeof(vf)
        prefetch_bytes(column, width * sizeof(vf))
        value = splat_d(entry_at(row, i))
        column = chunk + <Py_ssize_t>row.columns[i] * width * sizeof(vf)
        for v in range(count):
            dots[v] = mul_add_d(value, doubles_at(column, v * HALF, is_float64), dots[v])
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
