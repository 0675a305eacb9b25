cimport cython
from libc.stdint cimport int32_t

from ..core.simd cimport vf
from ..data.rows cimport Rows
from ..search.tiled cimport TiledSearch

cdef enum:
    MAX_PROBES = 10  # the most cells that one entrant is scored on


cdef struct Cell:
    Py_ssize_t n_rows, first_block
    # Its entrants lie in slots from `first_slot`, which starts a panel. The winners come first.
    Py_ssize_t first_slot, n_slots, n_winners


@cython.final
cdef class Cells:
    cdef Rows rows
    cdef TiledSearch pivots  # None if there is never more than one cell
    cdef Py_ssize_t max_cells, n_cells, n_blocks, max_slots, n_slots
    cdef Cell* cells
    cdef int32_t* members  # for each row of each block, its place in the sample, or -1
    cdef int32_t* slots  # the entrant in each, or -1
    cdef Py_ssize_t* few_rows  # those that the pivots are the means of
    cdef vf* scores  # each thread's scratch
    # The arguments of `find_nearest`, for its tasks.
    cdef const Py_ssize_t* sought
    cdef int n_nearest
    cdef int32_t* nearest

    cdef int divide(self, const Py_ssize_t* sample, Py_ssize_t size) except -1 nogil
    cdef int center_pivots(self, const Py_ssize_t* sample, Py_ssize_t size) except -1 nogil
    cdef int seat(
        self, const Py_ssize_t* entrants, Py_ssize_t n_winners, Py_ssize_t count
    ) except -1 nogil
    cdef int find_nearest(
        self, const Py_ssize_t* index, Py_ssize_t count, int n_nearest
    ) except -1 nogil
    cdef void nearest_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
