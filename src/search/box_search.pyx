"""Labels rows of few columns in one pass, with the filtering algorithm (Kanungo et al. 2002).

Each thread sorts a run of rows that fits its cache, then builds and labels one tree at a time.
boxes.pyx has the trees.
"""

cimport cython
from libc.stdint cimport int32_t

from ..core.memory cimport address
from ..core.simd cimport ceil_div
from ..core.team cimport Task
from ..core.tuning cimport BOX_PASS_ROW_CYCLES
from ..data.rows cimport Rows
from .boxes cimport TREE_ROWS, Forest
from .morton cimport MortonOrder
from .nearest cimport Search


@cython.final
cdef class BoxPass:
    """Writes each row's nearest centre to `labels`, unless `in_range` comes out false.

    That happens if a row is not finite, or too far from the others to be scaled into a float.
    """

    cdef readonly bint in_range
    cdef Forest forest
    cdef Py_ssize_t run_rows
    cdef int32_t* labels
    cdef void** sorters  # by thread

    def __init__(self, Search search not None, labels, Py_ssize_t run_rows):
        cdef Rows rows = search.rows
        cdef int thread
        self.forest, self.run_rows, self.in_range = Forest(search, rows.team.size), run_rows, True
        self.labels = <int32_t*>address(labels, "il", rows.n)
        sorters = [
            MortonOrder(rows, self.forest.packer, rows.arena, search.capacity, run_rows, thread)
            for thread in range(rows.team.size)
        ]
        self.sorters = <void**>rows.arena.take(rows.team.size * sizeof(void*))
        for thread in range(rows.team.size):
            self.sorters[thread] = <void*>sorters[thread]
        with nogil:
            self.forest.load_centers()
            rows.team.run(
                <Task>self.run_task, <void*>self, ceil_div(
                    rows.n, run_rows
                ), rows.n * BOX_PASS_ROW_CYCLES
            )

    cdef void run_task(self, Py_ssize_t run, int thread) noexcept nogil:
        cdef Py_ssize_t done, first = run * self.run_rows
        cdef Py_ssize_t size = min(self.run_rows, self.forest.rows.n - first)
        if not (self.in_range and (<MortonOrder>self.sorters[thread]).order(first, size)):
            self.in_range = False
            return
        for done from 0 <= done < size by TREE_ROWS:
            self.forest.build_tree(
                thread, (<MortonOrder>self.sorters[thread]).items + done, size - done, thread
            )
            self.forest.label(thread, thread)
            self.forest.unsort(thread, self.labels)
            if self.forest.rows.team.must_stop(thread):  # a run can be long, with many centres
                return
