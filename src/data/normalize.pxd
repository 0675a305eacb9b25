"""Scaling rows to unit length, for the cosine metric.

A row whose length is 1 up to rounding is left alone, so scaling twice changes nothing. A row of
zeros becomes NaN, and so is noticed wherever NaN is.
"""

from libc.math cimport NAN, fabs, isfinite, sqrt
from libc.string cimport memcpy

from ..core.distances cimport doubles_at, last_doubles, set_value, value_at
from ..core.lanes cimport (
    Lanes, lanes_at, last_lanes, same_lanes, store_first_lanes, store_lanes, times,
)
from ..core.simd cimport (
    HALF, all_above, maximum_d, mul_add_d, prefetch, root_d, round_up, splat_d, store_d,
    sum_of_each, vd, vf,
)
from .rows cimport BLOCK


cdef inline bint has_unit_length(double square, Py_ssize_t d, bint is_float64) noexcept nogil:
    return fabs(square - 1) <= (4e-15 + d * 3e-17 if is_float64 else 3e-7)


cdef inline double min_square(bint is_float64) noexcept nogil:
    return 1e-280 if is_float64 else 1e-60


cdef inline bint has_inverse(double square, bint is_float64) noexcept nogil:
    """Whether a squared length is clear of underflow and overflow, as is its inverse root."""
    return min_square(is_float64) < square < 1 / min_square(is_float64)


cdef inline bint has_direction(const char* row, Py_ssize_t d, bint is_float64) noexcept nogil:
    """False for a row of zeros, or of values too small for float64 to invert. True for NaN."""
    cdef Py_ssize_t j
    for j in range(d):
        if not fabs(value_at(row, j, is_float64)) < 1e-308:
            return True
    return False


cdef inline double careful_inverse(const char* row, Py_ssize_t d, bint is_float64) noexcept nogil:
    """1 / length, for a row whose squares may overflow or underflow. NaN without a direction."""
    if not has_direction(row, d, is_float64):
        return NAN
    cdef double peak = 0, square = 0
    cdef Py_ssize_t j
    for j in range(d):
        peak = max(peak, fabs(value_at(row, j, is_float64)))
    for j in range(d):
        square += (value_at(row, j, is_float64) / peak) ** 2
    return 1 / peak / sqrt(square)


cdef inline vd square_lanes(const char* row, Py_ssize_t d, bint is_float64) noexcept nogil:
    """A vector whose lanes add up to the row's squared length."""
    cdef vd value, total = splat_d(0)
    cdef vd totals[4]
    cdef Py_ssize_t j = 0
    cdef int part
    if d > 4 * HALF:
        for part in range(4):
            totals[part] = total
        while j + 4 * HALF < d:
            for part in range(4):
                value = doubles_at(row, j, is_float64)
                totals[part] = mul_add_d(value, value, totals[part])
                j += HALF
        total = (totals[0] + totals[1]) + (totals[2] + totals[3])
    while j + HALF < d:
        value = doubles_at(row, j, is_float64)
        total = mul_add_d(value, value, total)
        j += HALF
    value = last_doubles(row, j, d - j, is_float64)
    return mul_add_d(value, value, total)


cdef inline void scale_row(
    const char* row, const char* ahead, Py_ssize_t size, double factor, bint is_float64, char* out
) noexcept nogil:
    """Write `size` bytes of a row, times `factor`, to `out`.

    If `ahead` is given, that row is prefetched, and `out` must have space for whole vectors.
    """
    cdef Lanes last, factors = same_lanes(factor)
    cdef Py_ssize_t offset = 0
    while offset + <Py_ssize_t>sizeof(vf) < size:
        if ahead:  # only its first half: the kernel that follows has time to fetch the rest
            prefetch(ahead + (offset >> 1))
        store_lanes(
            out + offset, times(lanes_at(row + offset, is_float64), factors, is_float64), is_float64
        )
        offset += sizeof(vf)
    last = times(last_lanes(row + offset, size - offset, is_float64), factors, is_float64)
    if ahead:
        store_lanes(out + offset, last, is_float64)
    else:
        store_first_lanes(out + offset, last, size - offset, is_float64)


cdef inline void scale_carefully(
    const char* row, Py_ssize_t d, bint is_float64, char* out
) noexcept nogil:
    cdef double factor = careful_inverse(row, d, is_float64)
    cdef Py_ssize_t j
    for j in range(d):
        set_value(out, j, value_at(row, j, is_float64) * factor, is_float64)


cdef inline void normalize_rows(
    const char* const* rows, int count, Py_ssize_t d, bint is_float64, bint padded, char* out
) noexcept nogil:
    """Write up to BLOCK rows to `out` at unit length, one after another. They may be there now.

    If `padded`, each row takes up a whole number of vectors in `out`, which is faster. `rows` must
    then be those of a Block, whose second half is prefetched.
    """
    cdef vd lanes[HALF]
    cdef double squares[BLOCK]
    cdef double factors[BLOCK]
    cdef Py_ssize_t size = d * (8 if is_float64 else 4)
    cdef Py_ssize_t stride = round_up(size, sizeof(vf)) if padded else size
    # Short rows go through each stage together, which hides the latency of the root and the
    # division. Long rows go a few at a time, so that they are still cached when they are scaled.
    cdef int first, start, end, r, together = BLOCK if size <= 512 else HALF
    cdef vd square = splat_d(1)
    cdef bint ordinary  # whether every length is far from 0, 1 and overflow
    for start from 0 <= start < count by together:
        end, ordinary = min(start + together, count), True
        for first from start <= first < end by HALF:
            if first + HALF <= end:
                for r in range(HALF):
                    lanes[r] = square_lanes(rows[first + r], d, is_float64)
            else:
                for r in range(HALF):
                    if first + r < end:
                        square = square_lanes(rows[first + r], d, is_float64)
                    lanes[r] = square
            square = sum_of_each(lanes)
            store_d(squares + first, square)
            store_d(factors + first, splat_d(1) / root_d(square))
            ordinary &= (
                all_above(square, splat_d(min_square(is_float64)))
                & all_above(splat_d(1 / min_square(is_float64)), square)
                & all_above(maximum_d(square - splat_d(1), splat_d(1) - square), splat_d(1e-6))
            )
        for r in range(start, end):
            if not ordinary and not has_inverse(squares[r], is_float64):
                scale_carefully(rows[r], d, is_float64, out + r * stride)
                continue
            if not ordinary and has_unit_length(squares[r], d, is_float64):
                factors[r] = 1
            if padded:
                scale_row(rows[r], rows[BLOCK + r], size, factors[r], is_float64, out + r * stride)
            else:
                scale_row(rows[r], NULL, size, factors[r], is_float64, out + r * stride)


cdef inline void normalize_mean(
    char* mean, const char* fallback, Py_ssize_t d, bint is_float64
) noexcept nogil:
    """Scale a mean to unit length in place. If it is zero, replace it with `fallback`."""
    normalize_rows(<const char**>&mean, 1, d, is_float64, False, mean)
    if not isfinite(value_at(mean, 0, is_float64)):
        memcpy(mean, fallback, d * (8 if is_float64 else 4))
