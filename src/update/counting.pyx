"""Counting the rows in each cluster, for callers that keep no sums."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..core.memory cimport address
from ..core.simd cimport round_up
from ..core.team cimport RangeTask
from ..core.tuning cimport COUNT_TASK_ROWS
from ..data.rows cimport Rows

cdef enum:
    # With more copies of each counter, a run of one label waits less on its own stores, but the
    # counters take more cache.
    COUNTER_COPIES = 4


@cython.final
cdef class Count:
    """Writes the number of rows with each label to `sizes`.

    `n_filled` is the number of clusters that have a row with positive weight.
    """

    cdef Rows rows
    cdef const int32_t* labels
    cdef Py_ssize_t* counts  # [thread][label][copy]
    cdef uint8_t* has_weight  # [thread][label]
    cdef Py_ssize_t stride
    cdef readonly Py_ssize_t n_filled

    def __init__(self, Rows rows not None, labels, sizes):
        cdef Py_ssize_t c, i, thread, k = len(sizes)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(sizes, "lq", k)
        cdef bint filled
        self.rows, self.stride = rows, round_up(k, 128)
        self.labels = <const int32_t*>address(labels, "il", rows.n)
        self.counts = <Py_ssize_t*>rows.arena.zeros(
            rows.team.size * self.stride * COUNTER_COPIES * sizeof(Py_ssize_t)
        )
        self.has_weight = <uint8_t*>rows.arena.zeros(rows.team.size * self.stride)
        with nogil:
            rows.team.run_ranges(<RangeTask>self.task, <void*>self, rows.n, COUNT_TASK_ROWS, rows.n)
            for c in range(k):
                out[c], filled = 0, False
                for thread in range(rows.team.size):
                    filled |= self.has_weight[thread * self.stride + c]
                    for i in range(COUNTER_COPIES):
                        out[c] += self.counts[(thread * self.stride + c) * COUNTER_COPIES + i]
                self.n_filled += filled if rows.weights else out[c] > 0

    cdef void task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Py_ssize_t* counts = self.counts + thread * self.stride * COUNTER_COPIES
        cdef uint8_t* has_weight = self.has_weight + thread * self.stride
        cdef const int32_t* labels = self.labels
        cdef const double* weights = self.rows.weights
        cdef Py_ssize_t i
        for i in range(first, end):
            counts[<Py_ssize_t>labels[i] * COUNTER_COPIES + <size_t>i % COUNTER_COPIES] += 1
        if weights:
            for i in range(first, end):
                if weights[i]:
                    has_weight[labels[i]] = True
