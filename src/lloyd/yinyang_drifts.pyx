"""How far each group of centres has moved since each of the last few steps, for Yinyang.

These are the "norm of sum" bounds of Newling and Fleuret (2016). A bound is stamped with the step
at which it was set, and is loosened only by the group's longest net move since then. That is well
under the sum of each step's longest move, because centres change direction, and a different one
moves most in each step.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from ..core.distances cimport Centers, quick_distance
from ..core.simd cimport ceil_div
from ..core.team cimport Task
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport upper_from_square

MAX_EPOCHS = EPOCHS


def epoch_bytes(TiledSearch search not None):
    """The memory that each epoch after the first takes: a copy of the centres."""
    return search.capacity * search.rows.row_bytes


@cython.final
cdef class GroupDrifts:
    """Numbers the steps modulo `n_epochs`, and stores `n_epochs` - 1 past copies of the centres."""

    def __cinit__(self, TiledSearch search not None, Py_ssize_t group_size, int n_epochs):
        if not 1 <= n_epochs <= EPOCHS:
            raise ValueError(f"expected from 1 to {EPOCHS} epochs")
        cdef Py_ssize_t k = search.capacity
        self.search, self.group_size, self.n_epochs = search, group_size, n_epochs
        self.n_groups = ceil_div(k, group_size)
        self.losses = <float*>search.rows.arena.zeros((self.n_groups + 1) * EPOCHS * sizeof(float))
        self.moved = <float*>search.rows.arena.zeros(k * n_epochs * sizeof(float))
        self.past = <char*>search.rows.arena.take((n_epochs - 1) * k * search.rows.row_bytes)

    cdef int advance(self, const char* previous, const float* drift) except -1 nogil:
        """Take in a step, in which each centre has moved by at most `drift` from `previous`."""
        self.previous, self.drift = previous, drift
        self.search.rows.team.run(
            <Task>self.group_task, <void*>self, self.n_groups,
            self.search.capacity * (self.epoch + 1) * (20 + self.search.rows.read_cycles),
        )
        self.epoch = (self.epoch + 1) % self.n_epochs
        return 0

    cdef void group_task(self, Py_ssize_t group, int _thread) noexcept nogil:
        cdef const Centers* centers = &self.search.centers
        cdef Py_ssize_t place, c, first = group * self.group_size, size = centers.row_bytes
        cdef float* losses = self.losses + group * EPOCHS
        cdef float* moved
        cdef char* past
        cdef int e, last = self.epoch
        for e in range(EPOCHS):
            losses[e] = 0
        for place in range(first, min(first + self.group_size, centers.k)):
            c = self.search.order[place]
            moved, past = self.moved + c * self.n_epochs, self.past + place * size
            for e in range(last):
                # An infinite drift means that earlier bounds did not cover this centre.
                if moved[e] + self.drift[c] < INFINITY:
                    moved[e] = upper_from_square(
                        centers, quick_distance(centers, past, c), self.search.scale
                    )
                else:
                    moved[e] = INFINITY
                past += centers.k * size
            moved[last] = self.drift[c]
            if last + 1 < self.n_epochs:
                memcpy(past, self.previous + c * size, size)
            for e in range(last + 1):
                losses[e] = max(losses[e], moved[e])
