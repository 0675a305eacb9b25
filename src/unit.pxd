"""Scaling rows to unit length, for the cosine metric.

A row whose length is 1 up to rounding is left alone, so scaling twice changes nothing. A row of
zeros becomes NaN, and so is noticed wherever NaN is.
"""

from libc.math cimport fabs, sqrt

from .distances cimport doubles_at, last_doubles, value_at
from .lanes cimport Lanes, lanes_at, last_lanes, same_lanes, store_first_lanes, store_lanes, times
from .simd cimport HALF, mul_add_d, root_d, splat_d, store_d, sum_of_each, vd, vf


cdef inline bint is_unit(double square, Py_ssize_t d, bint wide) noexcept nogil:
    return fabs(square - 1) <= (4e-15 + d * 3e-17 if wide else 3e-7)


cdef inline bint has_inverse(double square, bint wide) noexcept nogil:
    """Whether a squared length is sound, and its inverse root fits the rows' dtype."""
    return 1e-280 < square < 1e280 if wide else 1e-60 < square < 1e60


cdef inline double careful_inverse(const char* row, Py_ssize_t d, bint wide) noexcept nogil:
    """1 / length, where the squares may overflow or underflow."""
    cdef double peak = 0, square = 0
    cdef Py_ssize_t j
    for j in range(d):
        peak = max(peak, fabs(value_at(row, j, wide)))
    for j in range(d):
        square += (value_at(row, j, wide) / peak) ** 2
    return 1 / peak / sqrt(square)


cdef inline vd square_lanes(const char* row, Py_ssize_t d, bint wide) noexcept nogil:
    cdef vd value, total = splat_d(0)
    cdef vd totals[4]
    cdef Py_ssize_t j = 0
    cdef int part
    if d > 4 * HALF:
        for part in range(4):
            totals[part] = total
        while j + 4 * HALF < d:
            for part in range(4):
                value = doubles_at(row, j, wide)
                totals[part] = mul_add_d(value, value, totals[part])
                j += HALF
        total = (totals[0] + totals[1]) + (totals[2] + totals[3])
    while j + HALF < d:
        value = doubles_at(row, j, wide)
        total = mul_add_d(value, value, total)
        j += HALF
    value = last_doubles(row, j, d - j, wide)
    return mul_add_d(value, value, total)


cdef inline void scale_row(
    const char* row, Py_ssize_t size, double factor, bint wide, char* out
) noexcept nogil:
    cdef Lanes factors = same_lanes(factor)
    cdef Py_ssize_t offset = 0
    while offset + <Py_ssize_t>sizeof(vf) < size:
        store_lanes(out + offset, times(lanes_at(row + offset, wide), factors, wide), wide)
        offset += sizeof(vf)
    store_first_lanes(
        out + offset, times(last_lanes(row + offset, size - offset, wide), factors, wide),
        size - offset, wide,
    )


cdef inline void to_unit(
    const char* const* rows, int count, Py_ssize_t d, bint wide, char* out
) noexcept nogil:
    """Write rows of unit length, one after another. A row may be where it is written to."""
    cdef vd lanes[HALF]
    cdef double squares[HALF]
    cdef double inverses[HALF]
    cdef double factor
    cdef Py_ssize_t j, size = d * (8 if wide else 4)
    cdef int first, r
    for first from 0 <= first < count by HALF:
        for r in range(HALF):
            lanes[r] = square_lanes(rows[first + r], d, wide) if first + r < count else splat_d(1)
        lanes[0] = sum_of_each(lanes)
        store_d(squares, lanes[0])
        store_d(inverses, splat_d(1) / root_d(lanes[0]))
        for r in range(min(count - first, <int>HALF)):
            if has_inverse(squares[r], wide):
                factor = 1 if is_unit(squares[r], d, wide) else inverses[r]
                scale_row(rows[first + r], size, factor, wide, out)
            else:
                factor = careful_inverse(rows[first + r], d, wide)
                for j in range(d):
                    if wide:
                        (<double*>out)[j] = value_at(rows[first + r], j, wide) * factor
                    else:
                        (<float*>out)[j] = value_at(rows[first + r], j, wide) * factor
            out += size
