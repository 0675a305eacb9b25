"""Furthest-first steps on a pool of rows."""

cimport cython
from libc.string cimport memcpy

from ..core.memory cimport address
from ..core.simd cimport ceil_div
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Search, rows_per_task


@cython.final
cdef class Traversal:
    """`search` has one centre. `distances` are its rows' D^2 so far, and are kept up to date."""

    cdef Search search
    cdef object distance_array
    cdef double* distances
    cdef Py_ssize_t* leaders  # each task's furthest row
    cdef Py_ssize_t task_rows

    def __cinit__(self, Search search not None, distances):
        self.search, self.distance_array = search, distances
        self.distances = <double*>address(distances, "d", search.rows.n)
        self.task_rows = rows_per_task(search.rows.n, search.rows.read_cycles)
        self.leaders = <Py_ssize_t*>search.rows.arena.take(
            ceil_div(search.rows.n, self.task_rows) * sizeof(Py_ssize_t)
        )

    def fill(self, centers, Py_ssize_t row, double floor):
        """Write this row, then the furthest while it is beyond the floor. Returns their number."""
        cdef Py_ssize_t task, count = 0, most = len(centers), n = self.search.rows.n
        cdef Py_ssize_t n_tasks = ceil_div(n, self.task_rows), size = self.search.rows.row_bytes
        cdef char* out = <char*>self.search.rows.centers_address(centers, most)
        with nogil:
            while count < most and (count == 0 or self.distances[row] > floor):
                self.search.rows.convert(&row, 1, out + count * size)
                memcpy(<char*>self.search.centers.data, out + count * size, size)
                count += 1
                self.search.note_moved(0)
                self.search.rows.team.run(
                    <Task>self.task, <void*>self, n_tasks, n * self.search.rows.read_cycles
                )
                row = self.leaders[0]
                for task in range(1, n_tasks):
                    if self.distances[self.leaders[task]] > self.distances[row]:
                        row = self.leaders[task]
        return count

    cdef void task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef double fresh[BLOCK]
        cdef double* distances = self.distances
        cdef double greatest = -1
        cdef Py_ssize_t r, first, leader = task * self.task_rows
        cdef Py_ssize_t end = min((task + 1) * self.task_rows, self.search.rows.n)
        for first from task * self.task_rows <= first < end by BLOCK:
            self.search.rows.read(&block, first, end, thread)
            self.search.measure(&block, NULL, fresh, thread)
            for r in range(block.count):
                distances[first + r] = min(distances[first + r], fresh[r])
            for r in range(first, first + block.count):
                if distances[r] > greatest:
                    greatest, leader = distances[r], r
        self.leaders[task] = leader
