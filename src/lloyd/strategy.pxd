from libc.stdint cimport int32_t, uint8_t

from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search

cdef enum:
    # Rows in a task of RowBounds: more fill more blocks, but take more stack.
    MAX_LISTED_ROWS = 85 * BLOCK


cdef class Strategy:
    cdef readonly Search search
    cdef readonly object label_array
    cdef readonly object order  # the row that each label belongs to; None if they are in order
    cdef readonly Rows labelled_rows  # the rows in that order
    # For each BLOCK of labels, 0 if the last step changed none; or None.
    cdef readonly object changed
    cdef Rows rows
    cdef int32_t* labels
    cdef bint fresh  # whether this is a first step, with no labels or bounds yet

    cdef int attach(self, Search search, object labels) except -1
    cdef int step(self) except -1 nogil


cdef class BoundedStrategy(Strategy):
    cdef char* previous  # the centres of the last step
    cdef uint8_t* was_hidden
    cdef float* drift  # an upper bound on each centre's move, in the search's scale

    cdef int attach(self, Search search, object labels) except -1
    cdef int load_centers(self) except -1 nogil
    cdef int measure_drift(self) except -1 nogil
    cdef void drift_task(self, Py_ssize_t task, int thread) noexcept nogil


cdef class RowBounds(BoundedStrategy):
    # The share of rows whose bounds the last step violated; 0 for a first step.
    cdef double violated_share
    cdef float* upper  # an upper bound on each row's distance to its centre
    cdef Py_ssize_t task_rows, n_tasks
    cdef int* n_violated  # by task

    cdef int attach(self, Search search, object labels) except -1
    cdef void step_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void relabel_rows(
        self, Py_ssize_t first, int size, int32_t* listed, int count, int thread
    ) noexcept nogil
    cdef int list_violated(self, Py_ssize_t first, int size, int32_t* violated) noexcept nogil
    cdef void relabel_block(self, const Block* block, int thread) noexcept nogil
