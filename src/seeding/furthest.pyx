"""Furthest-first traversal (Gonzalez 1985): each centre is the row furthest from those before."""

cimport cython
from libc.string cimport memcpy

from ..core.memory cimport address
from ..core.simd cimport ceil_div
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block, rows_per_task
from ..search.nearest cimport Search


@cython.final
cdef class Traversal:
    """`distances` holds each row's squared distance to its nearest centre, and is updated.

    `search` has one centre, which is overwritten with each new one.
    """

    cdef Search search
    cdef object distance_array
    cdef double* distances
    cdef Py_ssize_t* furthest_rows  # each task's furthest row
    cdef Py_ssize_t task_rows

    def __init__(self, Search search not None, distances):
        self.search, self.distance_array = search, distances
        self.distances = <double*>address(distances, "d", search.rows.n)
        self.task_rows = rows_per_task(search.rows.n, search.rows.read_cycles)
        self.furthest_rows = <Py_ssize_t*>search.rows.arena.take(
            ceil_div(search.rows.n, self.task_rows) * sizeof(Py_ssize_t)
        )

    def fill(self, centers, Py_ssize_t row, double floor):
        """Write `row` to `centers`, then each furthest row while its distance exceeds `floor`.

        Returns the number of centres written.
        """
        cdef Py_ssize_t task, count = 0, max_count = len(centers), n = self.search.rows.n
        cdef Py_ssize_t n_tasks = ceil_div(n, self.task_rows), size = self.search.rows.row_bytes
        cdef char* out = <char*>self.search.rows.centers_address(centers, max_count)
        with nogil:
            while count < max_count and (count == 0 or self.distances[row] > floor):
                self.search.rows.convert(&row, 1, out + count * size)
                memcpy(<char*>self.search.centers.data, out + count * size, size)
                count += 1
                self.search.note_moved(0)
                self.search.rows.team.run(
                    <Task>self.task, <void*>self, n_tasks, n * self.search.rows.read_cycles
                )
                row = self.furthest_rows[0]
                for task in range(1, n_tasks):
                    if self.distances[self.furthest_rows[task]] > self.distances[row]:
                        row = self.furthest_rows[task]
        return count

    cdef void task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef double fresh[BLOCK]
        cdef double* distances = self.distances
        cdef double greatest = -1
        cdef Py_ssize_t r, first, furthest = task * self.task_rows
        cdef Py_ssize_t end = min((task + 1) * self.task_rows, self.search.rows.n)
        for first from task * self.task_rows <= first < end by BLOCK:
            self.search.rows.read(&block, first, end, thread)
            self.search.measure(&block, NULL, fresh, thread)
            for r in range(block.count):
                distances[first + r] = min(distances[first + r], fresh[r])
            for r in range(first, first + block.count):
                if distances[r] > greatest:
                    greatest, furthest = distances[r], r
        self.furthest_rows[task] = furthest
