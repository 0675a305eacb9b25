cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..data.rows cimport BLOCK, Rows
from ..tiles.packing cimport Frame
from .morton cimport Box, Keyed
from .nearest cimport Search
from .shortlists cimport Side

cdef enum:
    LEAF = BLOCK  # rows: smaller leaves keep fewer centres, but each must be filtered for
    TREE_LEAVES = 64
    TREE_ROWS = TREE_LEAVES * LEAF


@cython.final
cdef class Forest:
    cdef Search search
    cdef Rows rows
    cdef Frame frame
    cdef Py_ssize_t stride, n_visible
    cdef int32_t* sizes  # each tree's rows
    # Each tree has TREE_ROWS places in these.
    cdef object column_array, pair
    cdef char* columns  # the rows' values, column by column
    cdef Py_ssize_t column_bytes
    cdef int32_t* row_of
    cdef int32_t* labels
    cdef Box* boxes  # [tree]: its own, then its nodes'
    cdef Side* leaf_boxes  # [tree][node][column], one leaf a lane
    cdef int32_t* owners  # the one label of all the rows in a leaf, or MIXED
    cdef object changed_array
    cdef uint8_t* changed  # whether the last labelling may have changed a leaf
    cdef int32_t* shortlists  # all centres, then a tree's, a node's and its leaves' by thread

    cdef void plant(
        self, Py_ssize_t tree, const Keyed* sorted, Py_ssize_t count, int thread
    ) noexcept nogil
    cdef int load_centers(self) except -1 nogil
    cdef void label(self, Py_ssize_t tree, int thread) noexcept nogil
    cdef void unsort(self, Py_ssize_t tree, int32_t* labels) noexcept nogil
