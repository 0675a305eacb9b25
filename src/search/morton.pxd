cimport cython
from libc.stdint cimport int32_t, uint32_t

from ..core.simd cimport vf
from ..core.team cimport Task
from ..data.rows cimport Block, Rows
from ..tiles.packing cimport Frame

cdef enum:
    MAX_COLUMNS = 8


cdef struct Box:
    float low[MAX_COLUMNS]
    float high[MAX_COLUMNS]


cdef struct Keyed:
    uint32_t key
    int32_t row


@cython.final
cdef class MortonOrder:
    cdef Rows rows
    cdef Frame frame
    cdef int thread
    cdef Py_ssize_t first_row
    cdef Keyed* items
    cdef Keyed* spare
    cdef Py_ssize_t crowd  # rows in one cell that get it sorted again
    cdef bint in_range  # whether every row fits the frame

    # The items being sorted, and their share for each task.
    cdef Py_ssize_t first, size, n_tasks
    cdef bint whole
    cdef Box* boxes
    cdef uint32_t* counts
    cdef Box box
    cdef float cells_per_unit
    cdef int column_bits, digit_bits, shift
    cdef Keyed* source
    cdef Keyed* target

    cdef int order(self, Py_ssize_t first_row, Py_ssize_t size) except -1 nogil
    cdef int run(self, Task task, double cycles) except -1 nogil
    cdef void read(self, Block* block, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef Py_ssize_t task_start(self, Py_ssize_t task) noexcept nogil
    cdef int sort(self, Py_ssize_t first, Py_ssize_t size, int depth) except -1 nogil
    cdef void box_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void key_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void count_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void scatter_task(self, Py_ssize_t task, int thread) noexcept nogil


cdef struct SmallPanel:
    # Room for a Panel of MAX_COLUMNS columns.
    vf header[6]
    vf column[MAX_COLUMNS]
