"""The distinct rows that rank highest, with their copies."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from ..core.memory cimport Arena, address
from ..core.simd cimport ceil_div
from ..core.team cimport Task
from .hashing cimport fingerprint, same_values, slot_of
from .rows cimport Rows

cdef enum:
    TASK_ROWS = 256


cdef struct Value:
    double rank, key
    Py_ssize_t first, copies
    char* row


cdef int by_rank(const void* left, const void* right) noexcept nogil:
    cdef const Value* a = <const Value*>left
    cdef const Value* b = <const Value*>right
    if a.rank != b.rank:
        return -1 if a.rank > b.rank else 1
    return (a.first > b.first) - (a.first < b.first)


@cython.final
cdef class TopRows:
    """Up to `limit` distinct rows, by falling rank and then by first index.

    Equal rows have equal ranks, or rank 0, which leaves a row out.
    """

    cdef Rows rows
    cdef Arena arena
    cdef object rank_array
    cdef const double* ranks
    cdef Value* values  # room for twice the limit; when it is full, the lower half goes
    cdef int32_t* slots
    cdef const int32_t* targets
    cdef int32_t* labels
    cdef Py_ssize_t limit, count, start
    cdef double least  # a new value must rank above this

    def __cinit__(self, Rows rows not None, ranks, Py_ssize_t limit):
        self.rows, self.rank_array, self.limit, self.arena = rows, ranks, limit, Arena()
        self.ranks = <const double*>address(ranks, "d", rows.n)
        self.values = <Value*>self.arena.take(2 * limit * sizeof(Value))
        self.slots = <int32_t*>self.arena.take(4 * limit * sizeof(int32_t))
        cdef char* room = <char*>self.arena.take(2 * limit * rows.row_bytes)
        cdef Py_ssize_t i
        for i in range(2 * limit):
            self.values[i].row = room + i * rows.row_bytes
        with nogil:
            self.trim()
            self.walk()
            self.trim()

    def found(self):
        """Each one's first index and number of copies."""
        return [(self.values[i].first, self.values[i].copies) for i in range(self.count)]

    def relabel(self, targets, labels):
        """Give the copies of the i-th row found the label targets[i]."""
        self.targets = <const int32_t*>address(targets, "il", self.count)
        self.labels = <int32_t*>address(labels, "il", self.rows.n)
        with nogil:
            self.walk()

    cdef int walk(self) except -1 nogil:
        """In order, but open to Ctrl-C."""
        cdef Py_ssize_t task
        for task in range(ceil_div(self.rows.n, TASK_ROWS)):
            self.start = task * TASK_ROWS
            self.rows.team.run(<Task>self.task, <void*>self, 1, TASK_ROWS * self.rows.read_cycles)
        return 0

    cdef void task(self, Py_ssize_t _task, int thread) noexcept nogil:
        cdef Py_ssize_t i
        cdef const char* row
        cdef int32_t* slot
        cdef Value* value
        cdef double key
        for i in range(self.start, min(self.start + TASK_ROWS, self.rows.n)):
            if self.ranks[i] == 0 or self.ranks[i] < self.least:
                continue
            row = self.rows.row(i, thread)
            key = fingerprint(row, self.rows.d, self.rows.is_float64)
            slot = self.slot_for(row, key)
            if slot[0] >= 0 and self.labels:
                self.labels[i] = self.targets[slot[0]]
            elif slot[0] >= 0:
                self.values[slot[0]].copies += 1
            elif self.ranks[i] > self.least and not self.labels:
                slot[0], value = self.count, self.values + self.count
                value[0] = Value(self.ranks[i], key, i, 1, value.row)
                memcpy(value.row, row, self.rows.row_bytes)
                self.count += 1
                if self.count == 2 * self.limit:
                    self.trim()

    cdef int32_t* slot_for(self, const char* row, double key) noexcept nogil:
        """The slot that holds this row's number, or the empty one where it would go."""
        cdef size_t n_slots = 4 * self.limit, slot = slot_of(key, n_slots)
        cdef const Value* value
        while self.slots[slot] >= 0:
            value = self.values + self.slots[slot]
            if value.key == key and same_values(row, value.row, self.rows.d, self.rows.is_float64):
                break
            slot = (slot + 1) % n_slots
        return self.slots + slot

    cdef void trim(self) noexcept nogil:
        cdef Py_ssize_t i
        qsort(self.values, self.count, sizeof(Value), by_rank)
        if self.count >= self.limit:
            self.count, self.least = self.limit, self.values[self.limit - 1].rank
        memset(self.slots, -1, 4 * self.limit * sizeof(int32_t))
        for i in range(self.count):
            self.slot_for(self.values[i].row, self.values[i].key)[0] = i
