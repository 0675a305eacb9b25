cimport cython
from libc.stdint cimport int32_t

from ..core.simd cimport (
    LANES, ceil_div, load, mul_add, mul_add_d, narrow, prefetch, round_up, splat, splat_d, store,
    store_first, transpose, vd, vf, vi,
)

cdef enum:
    # The length, in steps, of a vector quantised to 16 bits. It keeps each value within int16, and
    # sums of products within int32.
    SHORT_LENGTH = 32000
    SHORT_HEADER_WORDS = 3  # the last fields of a Panel that 16-bit rows store: step, norm, bias
    ROW_HEADER_WORDS = 5  # the fields of a RowHeader


cdef enum Precision:
    # A 32-bit word holds 2 ^ precision columns.
    FLOATS = 0
    SHORTS = 1
    BYTES = 2


cdef struct Panel:
    # The header of LANES packed vectors, one in each lane. Their values follow it in memory, as
    # 32-bit words: the first word of every vector, then the second, and so on.
    vf base  # for centres only: slightly under half the squared length
    # For integers only:
    vf length  # an upper bound on the square root of `norm`
    vf radius  # an upper bound on the length of the quantisation error
    vf step  # the quantisation step: the value of the integer 1
    # For all:
    vf norm  # squared length, as packed
    # For centres, this cancels the offset that makes the rows' bytes unsigned. Panels of rows do
    # not need it, so their owner may store anything here.
    vi bias


cdef struct RowHeader:
    # The fields of a Panel, from `length` on, for a row stored by itself. Its words follow.
    float length, radius, step, norm
    int32_t bias


cdef inline vf* words_of(const Panel* panel) noexcept nogil:
    return <vf*>(panel + 1)


cdef inline Py_ssize_t short_row_words(Py_ssize_t d) noexcept nogil:
    """The 32-bit words that a stored 16-bit row takes, with its header."""
    return SHORT_HEADER_WORDS + ceil_div(d, 2)


cdef inline vf* head_of_shorts(const Panel* panel) noexcept nogil:
    """Where the stored part of a 16-bit panel starts. `bound_by_step` restores the rest."""
    return words_of(panel) - SHORT_HEADER_WORDS


cdef inline void bound_by_step(Panel* shorts, vf step, float root_d) noexcept nogil:
    """Set `length` and `radius` from the step: rounding moves a value by at most half a step."""
    shorts.length = step * splat(1.001 * SHORT_LENGTH + root_d)
    shorts.radius = mul_add(shorts.length, splat(5e-7), step * splat(0.51 * root_d))


cdef inline void spread_lanes(
    const vf* vectors, Py_ssize_t count, const char* const* rows
) noexcept nogil:
    """Transpose `count` vectors, writing each lane to one of `rows`."""
    cdef vf square[LANES]
    cdef Py_ssize_t j
    cdef int lane
    for j from 0 <= j < count by LANES:
        for lane in range(LANES):
            square[lane] = vectors[min(j + lane, count - 1)]
        transpose(square)
        for lane in range(LANES):
            if j + LANES <= count:
                store(<float*>rows[lane] + j, square[lane])
            else:
                store_first(<float*>rows[lane] + j, square[lane], count - j)


cdef inline void gather_lanes(
    const char* const* rows, const char* const* ahead, Py_ssize_t count, vf* vectors
) noexcept nogil:
    """Transpose `rows` into `count` vectors: the inverse of `spread_lanes`.

    It reads up to a whole vector past each row's end, and prefetches the rows in `ahead`.
    """
    cdef vf square[LANES]
    cdef Py_ssize_t j
    cdef int lane
    for j from 0 <= j < count by LANES:
        for lane in range(LANES):
            prefetch(<const float*>ahead[lane] + j)
            square[lane] = load(<const float*>rows[lane] + j)
        transpose(square)
        for lane in range(LANES):
            if j + lane < count:
                vectors[j + lane] = square[lane]
    for lane in range(LANES):
        prefetch(<const float*>ahead[lane] + round_up(count, LANES) - 1)


@cython.final
cdef class Packer:
    cdef Py_ssize_t d
    cdef bint is_float64
    cdef double scale
    cdef char* offset  # minus the origin, times the scale

    cdef void pack(
        self, const char* const* row, const char* const* ahead, Panel* panel
    ) noexcept nogil


cdef inline vf scaled_floats(
    vf values, const char* offset, Py_ssize_t j, double scale
) noexcept nogil:
    """Centre and scale column j of LANES rows, with one rounding.

    Scaling by a power of two is exact. It comes first, because the difference of two large values
    could overflow even though the scaled difference does not.
    """
    return mul_add(values, splat(scale), splat((<const float*>offset)[j]))


cdef inline vf scaled_doubles(
    vd low, vd high, const char* offset, Py_ssize_t j, double scale
) noexcept nogil:
    cdef vd shift = splat_d((<const double*>offset)[j])
    return narrow(mul_add_d(low, splat_d(scale), shift), mul_add_d(high, splat_d(scale), shift))


cdef void quantise(
    const Panel* floats, Py_ssize_t d, Precision precision, bint are_centers, Panel* integers
) noexcept nogil
