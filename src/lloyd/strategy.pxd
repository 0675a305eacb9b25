from libc.stdint cimport int32_t, uint8_t

from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search

cdef enum:
    MAX_LISTED = 85 * BLOCK  # rows in a task of RowBounds


cdef class Strategy:
    cdef readonly Search search
    cdef readonly object label_array
    cdef readonly object order  # the row behind each of those labels; None for all in order
    cdef readonly Rows labelled_rows  # the rows in that order
    cdef readonly object changed  # for each BLOCK of labels, 0 if the last step left it; or None
    cdef Rows rows
    cdef int32_t* labels
    cdef bint fresh  # whether nothing is known of the labels

    cdef int attach(self, Search search, object labels) except -1
    cdef int step(self) except -1 nogil


cdef class BoundedStrategy(Strategy):
    cdef char* previous
    cdef uint8_t* was_hidden
    cdef float* drift  # at least how far each centre has moved, in the search's scale

    cdef int attach(self, Search search, object labels) except -1
    cdef int load_centers(self) except -1 nogil
    cdef int survey(self) except -1 nogil
    cdef void drift_task(self, Py_ssize_t task, int thread) noexcept nogil


cdef class RowBounds(BoundedStrategy):
    cdef double doubt  # the share of the rows in doubt in the last step; 0 after a first one
    cdef float* upper  # at least each row's distance to its centre
    cdef Py_ssize_t task_rows, n_tasks
    cdef int* n_doubtful  # by task

    cdef int attach(self, Search search, object labels) except -1
    cdef void step_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void relabel_rows(
        self, Py_ssize_t first, int size, int32_t* listed, int count, int thread
    ) noexcept nogil
    cdef int list_doubtful(self, Py_ssize_t first, int size, int32_t* doubtful) noexcept nogil
    cdef void relabel_block(self, const Block* block, int thread) noexcept nogil
