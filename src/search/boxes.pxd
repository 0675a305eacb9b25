cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..data.rows cimport BLOCK, Rows
from ..tiles.packing cimport Packer
from .morton cimport Box, Keyed
from .nearest cimport Search
from .shortlists cimport Side

cdef enum:
    LEAF = BLOCK  # rows in a leaf: smaller leaves have fewer candidates, but take more filtering
    # Larger trees filter the full list of centres less often, but make fewer tasks.
    TREE_LEAVES = 64
    TREE_ROWS = TREE_LEAVES * LEAF


@cython.final
cdef class Forest:
    cdef Search search
    cdef Rows rows
    cdef Packer packer
    cdef Py_ssize_t stride, n_visible
    cdef int32_t* sizes  # each tree's rows
    # These arrays have TREE_ROWS entries for each tree, in sorted order.
    cdef object column_array, pair  # the owners of `columns`, and of `row_of` and `labels`
    cdef char* columns  # the rows' values, column by column
    cdef Py_ssize_t column_bytes
    cdef int32_t* row_of
    cdef int32_t* labels
    cdef Box* boxes  # for each tree, its bounding box and then those of its nodes
    cdef Side* leaf_boxes  # [tree][node][column], one leaf a lane
    cdef int32_t* owners  # the one label of all the rows in a leaf, or MIXED
    cdef object changed_array
    cdef uint8_t* changed  # whether the last labelling may have changed a leaf
    # The list of all centres, then three lists for each thread: the candidates of a tree, of a
    # node, and of that node's leaves.
    cdef int32_t* shortlists

    cdef void build_tree(
        self, Py_ssize_t tree, const Keyed* sorted, Py_ssize_t count, int thread
    ) noexcept nogil
    cdef int load_centers(self) except -1 nogil
    cdef void label(self, Py_ssize_t tree, int thread) noexcept nogil
    cdef void unsort(self, Py_ssize_t tree, int32_t* labels) noexcept nogil
