"""What Lloyd's loop asks of a strategy: the exact labels, after the centres have moved."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ..core.distances cimport center_at, precise_distance
from ..core.memory cimport address
from ..core.simd cimport LANES, ceil_div, round_up
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Search, rows_per_task
from ..tiles.error_bounds cimport upper_from_square

cdef enum:
    TASK_CENTERS = 64

cdef double MAX_GATHERED = 0.75  # with more in doubt, reading all rows in order is quicker


cdef class Strategy:
    """Labels every row from scratch. Subclasses remember things, to skip work.

    Between calls, the centres may change in any way, but the labels must not.
    """

    def __init__(self, Search search not None, labels):
        self.attach(search, labels)

    cdef int attach(self, Search search, object labels) except -1:
        self.search, self.rows, self.label_array = search, search.rows, labels
        self.labels = <int32_t*>address(labels, "il", self.rows.n)
        self.labelled_rows, self.fresh = self.rows, True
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
        return 0

    cdef int load_centers(self) except -1 nogil:
        cdef Py_ssize_t k = self.search.capacity
        self.search.load_all()
        self.rows.team.run(
            <Task>self.drift_task, <void*>self, ceil_div(k, TASK_CENTERS),
            k * (20 + self.rows.read_cycles),
        )
        if not self.fresh:
            self.survey()
        memcpy(self.previous, self.search.centers.data, k * self.rows.row_bytes)
        return 0

    cdef int survey(self) except -1 nogil:
        """Work out what the bounds lose, from the drifts or from the `previous` centres."""
        return 0

    cdef void drift_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t c, size = self.rows.row_bytes
        cdef const char* center
        for c in range(task * TASK_CENTERS, min((task + 1) * TASK_CENTERS, self.search.capacity)):
            center = center_at(&self.search.centers, c)
            self.drift[c] = upper_from_square(
                &self.search.centers,
                precise_distance(center, self.previous + c * size, self.rows.d, self.rows.is_float64),
                self.search.scale,
            )
            if self.was_hidden[c] and not self.search.hidden[c]:  # no bound has covered it
                self.drift[c] = INFINITY
            self.was_hidden[c] = self.search.hidden[c]


cdef class RowBounds(BoundedStrategy):
    """The base of strategies that label a row from scratch once its bounds are in doubt."""

    cdef int attach(self, Search search, object labels) except -1:
        BoundedStrategy.attach(self, search, labels)
        cdef Py_ssize_t n = self.rows.n
        self.upper = <float*>self.rows.arena.take(round_up(n, BLOCK) * sizeof(float))
        self.task_rows = min(
            4 * rows_per_task(n, search.row_cycles(search.capacity)), <Py_ssize_t>MAX_LISTED,
            round_up(ceil_div(n, 4 * self.rows.team.size), BLOCK),
        )
        self.n_tasks = ceil_div(n, self.task_rows)
        self.n_doubtful = <int*>self.rows.arena.take(self.n_tasks * sizeof(int))
        return 0

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t task, total = 0
        self.load_centers()
        self.rows.team.run(
            <Task>self.step_task, <void*>self, self.n_tasks,
            self.rows.n * self.search.row_cycles(self.search.capacity) / 2,
        )
        for task in range(self.n_tasks):
            total += self.n_doubtful[task]
        self.doubt = <double>total / self.rows.n
        return 0

    cdef void step_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef int32_t doubtful[MAX_LISTED + LANES]
        cdef Py_ssize_t first = task * self.task_rows
        cdef int size = min(self.task_rows, self.rows.n - first)
        cdef int count = 0 if self.fresh else self.list_doubtful(first, size, doubtful)
        self.n_doubtful[task] = count
        self.relabel_rows(first, size, NULL if self.fresh else &doubtful[0], count, thread)

    cdef void relabel_rows(
        self, Py_ssize_t first, int size, int32_t* listed, int count, int thread
    ) noexcept nogil:
        """Of `size` rows, at least those listed, or all for NULL. The list may be written over."""
        cdef Block block
        cdef int i
        cdef bint reads_all = not listed or count > MAX_GATHERED * size
        for i from 0 <= i < (size if reads_all else count) by BLOCK:
            if reads_all:
                self.rows.read(&block, first + i, first + size, thread)
            else:
                self.rows.gather(&block, first, listed, i, count, thread)
            self.relabel_block(&block, thread)

    cdef int list_doubtful(self, Py_ssize_t first, int size, int32_t* doubtful) noexcept nogil:
        """Loosen the bounds of these rows, and list those whose label may have changed."""
        return 0

    cdef void relabel_block(self, const Block* block, int thread) noexcept nogil:
        """Give these rows their labels and new bounds."""
