cimport cython

from .simd cimport root, splat, vf, vi


cdef enum Precision:
    # A 32-bit word holds 2 ^ precision columns.
    FLOATS = 0
    SHORTS = 1
    BYTES = 2


cdef struct Panel:
    # LANES vectors, one in each lane. Their words follow this header in memory.
    vf norm  # squared length, as packed
    vf base  # centres only: where their scores start
    # The rest is for integers only.
    vf length  # at least the root of the norm
    vf step  # what one unit stands for
    vf radius  # at least the distance between the packed vector and the true one
    vi bias  # centres only: cancels the offset that makes the rows' bytes unsigned


cdef inline vf* words_of(const Panel* panel) noexcept nogil:
    return <vf*>(panel + 1)


cdef inline vf length_for(vf norm) noexcept nogil:
    return root(norm) * splat(1.001)


@cython.final
cdef class Frame:
    cdef Py_ssize_t d
    cdef bint wide
    cdef double scale
    cdef char* origin

    cdef void pack(
        self, const char* const* row, const char* const* ahead, Panel* panel
    ) noexcept nogil


cdef void quantise(
    const Panel* floats, Py_ssize_t d, Precision precision, bint are_centers, Panel* integers
) noexcept nogil
