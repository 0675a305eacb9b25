"""Lloyd's steps by the filtering algorithm (Kanungo et al. 2002), for rows of few columns.

The rows are copied once, in Morton order, into the trees of search/boxes.pyx.
"""

cimport cython
from libc.stdint cimport int32_t

from ..core.memory cimport Arena, address
from ..core.simd cimport ceil_div, prefetch
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Rows
from ..search.boxes cimport TREE_ROWS, Forest
from ..search.morton cimport Keyed, MortonOrder
from ..search.nearest cimport Search
from .strategy cimport Strategy

cdef object empty
from numpy import empty


def filtering_row_bytes(Rows rows not None):
    """The memory that the sorted copy takes for each row, with its weight."""
    return rows.row_bytes + (sizeof(double) if rows.weights else 0)


@cython.final
cdef class Filtering(Strategy):
    """Unusable if `in_range` comes out false, when some row cannot be scaled into floats."""

    cdef readonly bint in_range
    cdef Forest forest
    cdef Py_ssize_t n_trees
    cdef const Keyed* sorted
    cdef double* weights  # in sorted order
    cdef object unsorted_array

    def __init__(self, Search search not None, labels):
        self.attach(search, labels)
        self.n_trees = ceil_div(self.rows.n, TREE_ROWS)
        self.forest = Forest(search, self.n_trees)
        self.unsorted_array = labels
        self.order, self.label_array = self.forest.pair[:, :self.rows.n]
        self.changed = self.forest.changed_array[:ceil_div(self.rows.n, BLOCK)]
        weights = empty(self.rows.n) if self.rows.weights else None
        self.weights = <double*>address(weights, "d", self.rows.n)
        columns = self.forest.column_array.view(search.center_array.dtype).reshape(self.rows.d, -1)
        self.labelled_rows = Rows(
            (columns.T[:self.rows.n],), self.rows.is_float64, weights, None, self.rows.team.size
        )
        cdef Arena temporary = Arena()  # freed once the trees are built
        cdef MortonOrder sorter = MortonOrder(
            self.rows, self.forest.packer, temporary, search.capacity, self.rows.n, -1,
            self.forest.pair,
        )
        self.sorted = sorter.items
        with nogil:
            self.in_range = sorter.order(0, self.rows.n)
            if self.in_range:
                self.each_tree(<Task>self.build_task, 8)

    def row_labels(self):
        """Write the labels, in the rows' order, to the array given at the start, and return it."""
        with nogil:
            self.each_tree(<Task>self.unsort_task, 3)
        return self.unsorted_array

    cdef int step(self) except -1 nogil:
        self.forest.load_centers()
        return self.each_tree(<Task>self.step_task, 4)

    cdef int each_tree(self, Task task, double row_cycles) except -1 nogil:
        return self.rows.team.run(task, <void*>self, self.n_trees, self.rows.n * row_cycles)

    cdef void build_task(self, Py_ssize_t tree, int thread) noexcept nogil:
        cdef Py_ssize_t first = tree * TREE_ROWS
        self.forest.build_tree(tree, self.sorted + first, self.rows.n - first, thread)
        cdef const int32_t* row_of = self.forest.row_of + first
        cdef const double* weights = self.rows.weights
        cdef double* out = self.weights + first
        cdef int r, size = self.forest.sizes[tree]
        if not weights:
            return
        for r in range(size):
            prefetch(weights + row_of[min(r + BLOCK, size - 1)])
            out[r] = weights[row_of[r]]

    cdef void step_task(self, Py_ssize_t tree, int thread) noexcept nogil:
        self.forest.label(tree, thread)

    cdef void unsort_task(self, Py_ssize_t tree, int thread) noexcept nogil:
        self.forest.unsort(tree, self.labels)
