"""Finding most of the rows that repeat an earlier row, at close to the speed of memory.

The rows are cut into runs whose distinct rows fit in a core's cache, and each run has its own hash
table. A slot remembers only the last row that hashed to it. A repeat of a forgotten row counts as
distinct, which costs time later but does not change any result.
"""

cimport cython
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from ..core.memory cimport Arena, address
from ..core.rng cimport next_bits
from ..core.simd cimport ceil_div, prefetch_bytes, round_up
from ..core.team cimport RangeTask
from .hashing cimport slot_of_bits
from .rows cimport BLOCK, Block, Rows

cdef enum:
    DUPLICATE_SLOTS_PER_ROW = 2  # more slots forget fewer rows, but take more cache

MAX_DUPLICATE_RUN_ROWS = 1 << 16  # rows are numbered within their run in 16 bits


ctypedef fused Bits:  # the bits of one float or double
    uint32_t
    uint64_t


cdef struct Run:
    Py_ssize_t first, size
    uint16_t* slots


cdef inline Bits without_negative_zero(Bits value) noexcept nogil:
    return value if <Bits>(value << 1) else 0


cdef inline Py_ssize_t merge_run(
    Duplicates job, Run run, Bits* distinct, Py_ssize_t d, int thread
) noexcept nogil:
    """Number one run's rows, copy the distinct ones to `distinct`, and return their count.

    A branch on whether a row is new would be mispredicted. So every row is copied to the end of
    `distinct`, and the count moves past it only if it differs from the row in its slot.
    """
    cdef const uint32_t* factors = job.factors
    cdef uint16_t* numbers = job.numbers + run.first
    cdef uint64_t key, bits, n_slots = DUPLICATE_SLOTS_PER_ROW * run.size
    cdef uint32_t slot[BLOCK]
    cdef uint32_t number, count = 0
    cdef Bits difference
    cdef const Bits* row
    cdef Block block
    cdef Py_ssize_t done, j
    cdef int r, lead = job.rows.lead
    memset(run.slots, 0, n_slots * sizeof(uint16_t))
    for done from 0 <= done < run.size by BLOCK:
        job.rows.read(&block, run.first + done, run.first + run.size, thread)
        for r in range(block.count):
            if d > 4:
                prefetch_bytes(block.row[r + lead], d * sizeof(Bits))
            row, key = <const Bits*>block.row[r], 0
            for j in range(d):
                bits = without_negative_zero(<Bits>row[j])
                key += <uint64_t><uint32_t>(bits ^ (bits >> 32)) * factors[j]
            slot[r] = slot_of_bits(key, n_slots)
        for r in range(block.count):
            row, number, difference = <const Bits*>block.row[r], run.slots[slot[r]], count == 0
            for j in range(d):
                difference |= without_negative_zero(<Bits>row[j]) ^ distinct[number * d + j]
            for j in range(d):
                distinct[count * d + j] = without_negative_zero(<Bits>row[j])
            number += (count - number) * (difference != 0)
            count += difference != 0
            numbers[done + r] = run.slots[slot[r]] = number
    return count


cdef inline Py_ssize_t merge_by_width(
    Duplicates job, Run run, Bits* distinct, int thread
) noexcept nogil:
    """Call `merge_run` with a known range of d, so that short rows get unrolled loops."""
    cdef Py_ssize_t d = job.rows.d
    if d == 3:
        return merge_run(job, run, distinct, 3, thread)
    if d <= 4:
        return merge_run(job, run, distinct, min(max(d, 1), 4), thread)
    return merge_run(job, run, distinct, d, thread)


@cython.final
cdef class Duplicates:
    """Numbers the distinct rows of each run, in the order that they first appear."""

    cdef readonly Py_ssize_t n_distinct
    cdef Rows rows
    cdef Py_ssize_t run_rows, n_runs, thread_bytes
    cdef uint16_t* numbers  # each row's number within its run
    cdef Py_ssize_t* starts  # the number of distinct rows in all earlier runs
    cdef uint32_t* factors
    cdef char* scratch
    cdef Py_ssize_t* firsts
    cdef double* counts
    cdef const int32_t* distinct_labels
    cdef int32_t* labels

    def __init__(self, Rows rows not None, Py_ssize_t run_rows):
        if not (rows.dense and 0 < run_rows <= MAX_DUPLICATE_RUN_ROWS):
            raise ValueError("expected dense rows, and runs that 16 bits can number")
        cdef Arena temporary = Arena()
        cdef Py_ssize_t i
        cdef uint64_t state = 0
        self.rows, self.run_rows, self.n_runs = rows, run_rows, ceil_div(rows.n, run_rows)
        self.numbers = <uint16_t*>rows.arena.take(rows.n * sizeof(uint16_t))
        self.starts = <Py_ssize_t*>rows.arena.zeros((self.n_runs + 1) * sizeof(Py_ssize_t))
        self.factors = <uint32_t*>temporary.take(rows.d * sizeof(uint32_t))
        for i in range(rows.d):
            self.factors[i] = next_bits(&state) | 1
        self.thread_bytes = round_up(
            run_rows * (rows.row_bytes + DUPLICATE_SLOTS_PER_ROW * sizeof(uint16_t)), 64
        )
        self.scratch = <char*>temporary.take(rows.team.size * self.thread_bytes)
        with nogil:
            self.each_run(<RangeTask>self.merge_task, 15 + 2 * rows.read_cycles)
        for i in range(self.n_runs):
            self.starts[i + 1] += self.starts[i]
        self.n_distinct = self.starts[self.n_runs]

    def describe(self, firsts, counts):
        """Write each distinct row's first index to `firsts`, and its copies to `counts`."""
        self.firsts = <Py_ssize_t*>address(firsts, "lq", self.n_distinct)
        self.counts = <double*>address(counts, "d", self.n_distinct)
        with nogil:
            self.each_run(<RangeTask>self.describe_task, 5)

    def spread(self, distinct_labels, labels):
        """Write to `labels` the label that each row's distinct row has in `distinct_labels`."""
        self.distinct_labels = <const int32_t*>address(distinct_labels, "il", self.n_distinct)
        self.labels = <int32_t*>address(labels, "il", self.rows.n)
        with nogil:
            self.each_run(<RangeTask>self.spread_task, 2)

    cdef int each_run(self, RangeTask task, double row_cycles) except -1 nogil:
        cdef Py_ssize_t n = self.rows.n
        return self.rows.team.run_ranges(task, <void*>self, n, self.run_rows, n * row_cycles)

    cdef void merge_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef char* distinct = self.scratch + thread * self.thread_bytes
        cdef Py_ssize_t number = first // self.run_rows
        cdef Run run
        run.first, run.size = first, end - first
        run.slots = <uint16_t*>(distinct + self.run_rows * self.rows.row_bytes)
        if self.rows.is_float64:
            self.starts[number + 1] = merge_by_width(self, run, <uint64_t*>distinct, thread)
        else:
            self.starts[number + 1] = merge_by_width(self, run, <uint32_t*>distinct, thread)

    cdef void describe_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef Py_ssize_t row, number = first // self.run_rows, start = self.starts[number]
        cdef Py_ssize_t* firsts = self.firsts + start
        cdef double* counts = self.counts + start
        cdef const uint16_t* numbers = self.numbers
        memset(counts, 0, (self.starts[number + 1] - start) * sizeof(double))
        for row in range(end - 1, first - 1, -1):
            firsts[numbers[row]] = row
            counts[numbers[row]] += 1

    cdef void spread_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef const int32_t* known = self.distinct_labels + self.starts[first // self.run_rows]
        cdef const uint16_t* numbers = self.numbers
        cdef int32_t* labels = self.labels
        cdef Py_ssize_t row
        for row in range(first, end):
            labels[row] = known[numbers[row]]
