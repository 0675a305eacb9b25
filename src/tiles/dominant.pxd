cimport cython

from ..core.simd cimport vf, vm
from .packing cimport Packer, Panel

cdef enum:
    MAX_DOMINANT_COLUMNS = 8  # the error bound in dominant.pyx allows no more


@cython.final
cdef class DominantColumns:
    cdef Packer packer
    cdef int count
    cdef Py_ssize_t columns[MAX_DOMINANT_COLUMNS]
    cdef double limit  # the largest scaled value that a row in range may have in them
    cdef float absolute_error  # what they add to the error of a scaled squared distance

    cdef void leave_out(self, Panel* floats) noexcept nogil
    cdef vm write(self, const char* const* vectors, double limit, vf* out) noexcept nogil
