cimport cython

from ..data.rows cimport Block
from .nearest cimport Found, Search


@cython.final
cdef class DirectSearch(Search):
    cdef char* aligned  # the centres, each padded with zeros to whole vectors
    cdef Py_ssize_t stride

    cdef void find_with(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, double* squares
    ) noexcept nogil
