cimport cython

from ..core.distances cimport Centers
from ..core.simd cimport vi


@cython.final
cdef class ByteScreen:
    cdef const Centers* centers
    cdef bint is_usable
    cdef Py_ssize_t n_units, stride  # of eight bytes in a row; and the centres, in whole vectors
    cdef float step
    cdef float* lows  # of the centres, by column
    cdef float* highs
    cdef float* errors  # by centre, in steps
    cdef vi* packed  # [LANES centres][unit][the even ones, the odd ones]
    cdef vi* scratch

    cdef void prepare(self, const Centers* centers) noexcept nogil
    cdef float quantise(self, const float* values, vi* out, float* outside) noexcept nogil
    cdef bint score(
        self, const char* const* rows, int count, float* scores, int thread
    ) noexcept nogil
