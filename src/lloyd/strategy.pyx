"""The assignment step of Lloyd's algorithm (Lloyd 1982), as an interface.

A `Strategy` updates the labels after the centres have moved. All give exactly the same labels, and
differ only in the work that they skip. `_ops/dispatch.py` chooses among them.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ..core.distances cimport center_at
from ..core.memory cimport address
from ..core.simd cimport LANES, ceil_div, round_up
from ..core.team cimport Task
from ..core.tuning cimport DRIFT_TASK_CENTERS, MAX_GATHERED_SHARE
from ..data.rows cimport BLOCK, Block, rows_per_task
from ..search.nearest cimport Search
from ..tiles.error_bounds cimport upper_from_square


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
            <Task>self.drift_task, <void*>self, ceil_div(k, DRIFT_TASK_CENTERS),
            k * (20 + self.rows.read_cycles),
        )
        if not self.fresh:
            self.measure_drift()
        memcpy(self.previous, self.search.centers.data, k * self.rows.row_bytes)
        return 0

    cdef int measure_drift(self) except -1 nogil:
        """Work out how much to loosen the bounds, from `drift` or from the `previous` centres."""
        return 0

    cdef void drift_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t c, size = self.rows.row_bytes
        cdef const char* center
        cdef double square
        for c in range(
            task * DRIFT_TASK_CENTERS, min((task + 1) * DRIFT_TASK_CENTERS, self.search.capacity)
        ):
            center = center_at(&self.search.centers, c)
            square = self.search.squared_move(center, self.previous + c * size)
            self.drift[c] = upper_from_square(&self.search.centers, square, self.search.scale)
            # Bounds ignore hidden centres, so none holds for this one.
            if self.was_hidden[c] and not self.search.hidden[c]:
                self.drift[c] = INFINITY
            self.was_hidden[c] = self.search.hidden[c]


cdef class RowBounds(BoundedStrategy):
    """The base of strategies that label a row from scratch when its bounds are violated.

    A row's bounds are violated when they no longer prove that its centre is the nearest.
    """

    cdef int attach(self, Search search, object labels) except -1:
        BoundedStrategy.attach(self, search, labels)
        cdef Py_ssize_t n = self.rows.n
        self.upper = <float*>self.rows.arena.take(round_up(n, BLOCK) * sizeof(float))
        self.task_rows = min(
            4 * rows_per_task(n, search.row_cycles(search.capacity)), <Py_ssize_t>MAX_LISTED_ROWS,
            round_up(ceil_div(n, 4 * self.rows.team.size), BLOCK),
        )
        self.n_tasks = ceil_div(n, self.task_rows)
        self.n_violated = <int*>self.rows.arena.take(self.n_tasks * sizeof(int))
        return 0

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t task, total = 0
        self.load_centers()
        self.rows.team.run(
            <Task>self.step_task, <void*>self, self.n_tasks,
            self.rows.n * self.search.row_cycles(self.search.capacity) / 2,
        )
        for task in range(self.n_tasks):
            total += self.n_violated[task]
        self.violated_share = <double>total / self.rows.n
        return 0

    cdef void step_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef int32_t violated[MAX_LISTED_ROWS + LANES]
        cdef Py_ssize_t first = task * self.task_rows
        cdef int size = min(self.task_rows, self.rows.n - first)
        cdef int count = 0 if self.fresh else self.list_violated(first, size, violated)
        self.n_violated[task] = count
        self.relabel_rows(first, size, NULL if self.fresh else &violated[0], count, thread)

    cdef void relabel_rows(
        self, Py_ssize_t first, int size, int32_t* listed, int count, int thread
    ) noexcept nogil:
        """Label at least the `count` listed rows, of the `size` from `first`; all if `listed` is
        NULL.

        It may overwrite the list.
        """
        cdef Block block
        cdef int i
        cdef bint reads_all = not listed or count > MAX_GATHERED_SHARE * size
        for i from 0 <= i < (size if reads_all else count) by BLOCK:
            if reads_all:
                self.rows.read(&block, first + i, first + size, thread)
            else:
                self.rows.gather(&block, first, listed, i, count, thread)
            self.relabel_block(&block, thread)

    cdef int list_violated(self, Py_ssize_t first, int size, int32_t* violated) noexcept nogil:
        """Loosen these rows' bounds, list in `violated` those that fail, and return how many."""
        return 0

    cdef void relabel_block(self, const Block* block, int thread) noexcept nogil:
        """Give these rows their labels and new bounds."""
