"""Counting labels, where no sums are kept."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..core.memory cimport address
from ..core.simd cimport ceil_div, round_up
from ..core.team cimport Task
from ..data.rows cimport Rows

cdef enum:
    TASK_ROWS = 1 << 15
    COPIES = 4  # of each counter, so that a run of one label does not wait on its own stores


@cython.final
cdef class Count:
    """Writes the number of rows with each label. `n_filled` labels have a row with weight."""

    cdef Rows rows
    cdef const int32_t* labels
    cdef Py_ssize_t* counts  # [thread][label][copy]
    cdef uint8_t* weighty  # [thread][label]
    cdef Py_ssize_t stride
    cdef readonly Py_ssize_t n_filled

    def __cinit__(self, Rows rows not None, labels, sizes):
        cdef Py_ssize_t c, i, thread, k = len(sizes)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(sizes, "lq", k)
        cdef bint filled
        self.rows, self.stride = rows, round_up(k, 128)
        self.labels = <const int32_t*>address(labels, "il", rows.n)
        self.counts = <Py_ssize_t*>rows.arena.zeros(
            rows.team.size * self.stride * COPIES * sizeof(Py_ssize_t)
        )
        self.weighty = <uint8_t*>rows.arena.zeros(rows.team.size * self.stride)
        with nogil:
            rows.team.run(<Task>self.task, <void*>self, ceil_div(rows.n, TASK_ROWS), rows.n)
            for c in range(k):
                out[c], filled = 0, False
                for thread in range(rows.team.size):
                    filled |= self.weighty[thread * self.stride + c]
                    for i in range(COPIES):
                        out[c] += self.counts[(thread * self.stride + c) * COPIES + i]
                self.n_filled += filled if rows.weights else out[c] > 0

    cdef void task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t* counts = self.counts + thread * self.stride * COPIES
        cdef uint8_t* weighty = self.weighty + thread * self.stride
        cdef const int32_t* labels = self.labels
        cdef const double* weights = self.rows.weights
        cdef Py_ssize_t i, first = task * TASK_ROWS, end = min(first + TASK_ROWS, self.rows.n)
        for i in range(first, end):
            counts[<Py_ssize_t>labels[i] * COPIES + <size_t>i % COPIES] += 1
        for i in range(first, end if weights else 0):
            if weights[i]:
                weighty[labels[i]] = True
