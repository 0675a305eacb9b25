"""Lloyd's steps on rows that are sorted once into trees of boxes."""

cimport cython

from .boxes cimport TREE_ROWS, Forest
from .lloyd cimport Strategy
from .memory cimport Arena
from .morton cimport Keyed, MortonOrder
from .nearest cimport Search
from .simd cimport pieces
from .team cimport Task


@cython.final
cdef class Boxes(Strategy):
    """Of no use unless `in_range` comes out true."""

    cdef readonly bint in_range
    cdef Forest forest
    cdef Py_ssize_t n_trees
    cdef const Keyed* sorted
    cdef object unsorted_array

    def __init__(self, Search search not None, labels):
        self.attach(search, labels)
        self.n_trees = pieces(self.rows.n, TREE_ROWS)
        self.forest = Forest(search, self.n_trees)
        self.unsorted_array = labels
        self.order, self.label_array = self.forest.pair[:, :self.rows.n]
        cdef Arena passing = Arena()
        cdef MortonOrder sorter = MortonOrder(
            self.rows, self.forest.frame, passing, search.capacity, self.rows.n, -1
        )
        self.sorted = sorter.items
        with nogil:
            self.in_range = sorter.order(0, self.rows.n)
            if self.in_range:
                self.each_tree(<Task>self.plant_task, 8)

    def row_labels(self):
        """Written to the array that was given at the start."""
        with nogil:
            self.each_tree(<Task>self.unsort_task, 3)
        return self.unsorted_array

    cdef int step(self) except -1 nogil:
        self.forest.load_centers()
        return self.each_tree(<Task>self.step_task, 4)

    cdef int each_tree(self, Task task, double row_cycles) except -1 nogil:
        return self.rows.team.run(task, <void*>self, self.n_trees, self.rows.n * row_cycles)

    cdef void plant_task(self, Py_ssize_t tree, int thread) noexcept nogil:
        cdef Py_ssize_t first = tree * TREE_ROWS
        self.forest.plant(tree, self.sorted + first, self.rows.n - first, thread)

    cdef void step_task(self, Py_ssize_t tree, int thread) noexcept nogil:
        self.forest.label(tree, thread)

    cdef void unsort_task(self, Py_ssize_t tree, int thread) noexcept nogil:
        self.forest.unsort(tree, self.labels)
