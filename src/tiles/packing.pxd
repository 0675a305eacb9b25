cimport cython
from libc.stdint cimport int32_t

from ..core.simd cimport (
    LANES, load, mul_add, mul_add_d, narrow, prefetch, round_up, splat, splat_d, store, store_first,
    transpose, vd, vf, vi,
)

cdef enum:
    SHORT_LENGTH = 32000  # in steps: keeps each value in int16, and sums of products in int32
    SHORT_HEAD = 3
    RECORD_HEAD = 5


cdef enum Precision:
    # A 32-bit word holds 2 ^ precision columns.
    FLOATS = 0
    SHORTS = 1
    BYTES = 2


cdef struct Panel:
    # LANES vectors, one in each lane. Their words follow this header in memory.
    vf base  # centres only: where their scores start
    # For integers only:
    vf length  # at least the root of the norm
    vf radius  # at least the distance between the packed vector and the true one
    vf step  # what one unit stands for
    # For all:
    vf norm  # squared length, as packed
    vi bias  # for centres, cancels the offset that makes the rows' bytes unsigned; free for rows


cdef struct Record:
    # One lane of a Panel, from its length on, for a row that is stored by itself. Words follow.
    float length, radius, step, norm
    int32_t bias


cdef inline vf* words_of(const Panel* panel) noexcept nogil:
    return <vf*>(panel + 1)


cdef inline vf* head_of_shorts(const Panel* panel) noexcept nogil:
    """Rows in 16 bits are stored from here on, and `bound_by_step` makes up the rest."""
    return words_of(panel) - SHORT_HEAD


cdef inline void bound_by_step(Panel* shorts, vf step, float root_d) noexcept nogil:
    """A length and a radius from the step alone: rounding moves each value by half a step."""
    shorts.length = step * splat(1.001 * SHORT_LENGTH + root_d)
    shorts.radius = mul_add(shorts.length, splat(5e-7), step * splat(0.51 * root_d))


cdef inline void spread_lanes(
    const vf* vectors, Py_ssize_t count, const char* const* rows
) noexcept nogil:
    """Write each lane of the vectors to a row of its own."""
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
    """The reverse. It reads up to a whole vector past each row's end, and prefetches `ahead`."""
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
cdef class Frame:
    cdef Py_ssize_t d
    cdef bint is_float64
    cdef double scale
    cdef char* offset  # minus the origin, times the scale

    cdef void pack(
        self, const char* const* row, const char* const* ahead, Panel* panel
    ) noexcept nogil


cdef inline vf framed_floats(
    vf values, const char* offset, Py_ssize_t j, double scale
) noexcept nogil:
    """Column j of LANES rows, each rounded once.

    Scaling by a power of two is exact. It comes first, since the difference of two large values
    could overflow although it is in the frame's range.
    """
    return mul_add(values, splat(scale), splat((<const float*>offset)[j]))


cdef inline vf framed_doubles(
    vd low, vd high, const char* offset, Py_ssize_t j, double scale
) noexcept nogil:
    cdef vd shift = splat_d((<const double*>offset)[j])
    return narrow(mul_add_d(low, splat_d(scale), shift), mul_add_d(high, splat_d(scale), shift))


cdef void quantise(
    const Panel* floats, Py_ssize_t d, Precision precision, bint are_centers, Panel* integers
) noexcept nogil
