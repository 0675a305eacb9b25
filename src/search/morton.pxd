cimport cython
from libc.stdint cimport int32_t, uint32_t

from ..core.simd cimport vf
from ..core.team cimport Task
from ..data.rows cimport Block, Rows
from ..tiles.packing cimport Packer

cdef enum:
    MAX_BOX_COLUMNS = 8


cdef struct Box:
    float low[MAX_BOX_COLUMNS]
    float high[MAX_BOX_COLUMNS]


cdef struct Keyed:
    uint32_t key
    int32_t row


@cython.final
cdef class MortonOrder:
    cdef Rows rows
    cdef Packer packer
    cdef int thread
    cdef Py_ssize_t first_row
    cdef Keyed* items
    cdef Keyed* spare
    cdef Py_ssize_t crowded_rows  # a cell with more rows than this is sorted again on a finer grid
    cdef bint in_range  # whether every row is within the range of the scaled coordinates

    # The state of the sort that is running, for its tasks.
    cdef Py_ssize_t first, size, n_tasks
    cdef bint whole  # whether it is the outermost sort, which reads the rows in order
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
    # Space for a Panel of MAX_BOX_COLUMNS columns.
    vf header[6]
    vf column[MAX_BOX_COLUMNS]
