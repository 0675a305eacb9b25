from libc.stdint cimport int32_t, uint8_t

from .nearest cimport Search
from .rows cimport Rows


cdef class Strategy:
    cdef readonly Search search
    cdef readonly object label_array
    cdef readonly object order  # the row behind each of those labels; None for all in order
    cdef Rows rows
    cdef int32_t* labels
    cdef bint fresh  # whether nothing is known of the labels

    cdef int attach(self, Search search, object labels) except -1
    cdef int step(self) except -1 nogil


cdef class BoundedStrategy(Strategy):
    cdef char* previous
    cdef uint8_t* was_hidden
    cdef float* drift  # at least how far each centre has moved, in the search's scale
    cdef float* upper  # at least each row's distance to its centre

    cdef int attach(self, Search search, object labels) except -1
    cdef int load_centers(self) except -1 nogil
    cdef void drift_task(self, Py_ssize_t task, int thread) noexcept nogil
