"""What Lloyd's loop asks of a strategy: the exact labels, after the centres have moved."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from .distances cimport center_at, precise_distance
from .margins cimport upper_from_square
from .memory cimport address
from .nearest cimport Search
from .rows cimport BLOCK
from .simd cimport LANES, padded, pieces
from .team cimport Task

cdef enum:
    TASK_CENTERS = 64


cdef class Strategy:
    """Labels every row from scratch. Subclasses remember things, to skip work.

    Between calls, the centres may change in any way, but the labels must not.
    """

    def __init__(self, Search search not None, labels):
        self.attach(search, labels)

    cdef int attach(self, Search search, object labels) except -1:
        self.search, self.rows, self.label_array = search, search.rows, labels
        self.labels = <int32_t*>address(labels, "il", self.rows.n)
        self.fresh = True
        return 0

    def restart(self):
        """Prepare for unrelated centres, keeping whatever depends on the rows alone."""
        self.fresh = True

    def row_labels(self):
        """The labels in the rows' order."""
        return self.label_array

    def relabel(self):
        with nogil:
            self.step()
        self.fresh = False

    cdef int step(self) except -1 nogil:
        self.search.load_all()
        return self.search.label_rows(self.labels)


cdef class BoundedStrategy(Strategy):
    """The base of strategies that loosen bounds by how far the centres have moved (Elkan 2003)."""

    cdef int attach(self, Search search, object labels) except -1:
        Strategy.attach(self, search, labels)
        cdef Py_ssize_t k = search.capacity
        self.previous = <char*>self.rows.arena.zeros(k * self.rows.row_bytes)
        self.was_hidden = <uint8_t*>self.rows.arena.zeros(k)
        self.drift = <float*>self.rows.arena.zeros((k + 4 * LANES) * sizeof(float))
        self.upper = <float*>self.rows.arena.take(padded(self.rows.n, BLOCK) * sizeof(float))
        return 0

    cdef int load_centers(self) except -1 nogil:
        cdef Py_ssize_t k = self.search.capacity
        self.search.load_all()
        return self.rows.team.run(
            <Task>self.drift_task, <void*>self, pieces(k, TASK_CENTERS),
            k * (20 + self.rows.read_cycles),
        )

    cdef void drift_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t c, size = self.rows.row_bytes
        cdef const char* center
        for c in range(task * TASK_CENTERS, min((task + 1) * TASK_CENTERS, self.search.capacity)):
            center = center_at(&self.search.centers, c)
            self.drift[c] = upper_from_square(
                &self.search.centers,
                precise_distance(center, self.previous + c * size, self.rows.d, self.rows.wide),
                self.search.scale,
            )
            if self.was_hidden[c] and not self.search.hidden[c]:  # no bound has covered it
                self.drift[c] = INFINITY
            self.was_hidden[c] = self.search.hidden[c]
            memcpy(self.previous + c * size, center, size)
