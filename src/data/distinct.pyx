"""Finding the distinct rows that rank highest, and counting the copies of each, exactly."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from ..core.memory cimport Arena, address
from ..core.team cimport RangeTask
from ..core.tuning cimport DISTINCT_POLL_ROWS
from .hashing cimport Slot, find_slot, fingerprint
from .rows cimport Rows


cdef struct Ranked:
    # One distinct row.
    double rank
    double key  # its fingerprint
    Py_ssize_t first, copies  # the index of its first copy, and the number of copies
    char* row


cdef int by_rank(const void* left, const void* right) noexcept nogil:
    cdef const Ranked* a = <const Ranked*>left
    cdef const Ranked* b = <const Ranked*>right
    if a.rank != b.rank:
        return -1 if a.rank > b.rank else 1
    return (a.first > b.first) - (a.first < b.first)


@cython.final
cdef class TopRows:
    """Finds up to `limit` distinct rows, ordered by falling rank and then by first index.

    A rank of 0 leaves a row out. Apart from that, equal rows must have equal ranks.
    """

    cdef Rows rows
    cdef Arena arena
    cdef object rank_array
    cdef const double* ranks
    cdef Ranked* top  # holds twice the limit; when it is full, the lower half is dropped
    cdef Slot* table  # each slot's number is an index into `top`
    cdef const int32_t* targets
    cdef int32_t* labels
    cdef Py_ssize_t limit, count
    cdef double min_rank  # a row must rank above this to be added

    def __init__(self, Rows rows not None, ranks, Py_ssize_t limit):
        self.rows, self.rank_array, self.limit, self.arena = rows, ranks, limit, Arena()
        self.ranks = <const double*>address(ranks, "d", rows.n)
        self.top = <Ranked*>self.arena.take(2 * limit * sizeof(Ranked))
        self.table = <Slot*>self.arena.take(4 * limit * sizeof(Slot))
        cdef char* storage = <char*>self.arena.take(2 * limit * rows.row_bytes)
        cdef Py_ssize_t i
        for i in range(2 * limit):
            self.top[i].row = storage + i * rows.row_bytes
        with nogil:
            self.trim()
            self.scan()
            self.trim()

    def found(self):
        """For each row found, the index of its first copy and the number of its copies."""
        return [(self.top[i].first, self.top[i].copies) for i in range(self.count)]

    def relabel(self, targets, labels):
        """Write targets[i] to `labels` for every copy of the i-th row found."""
        self.targets = <const int32_t*>address(targets, "il", self.count)
        self.labels = <int32_t*>address(labels, "il", self.rows.n)
        with nogil:
            self.scan()

    cdef int scan(self) except -1 nogil:
        """Go through the rows in order, to collect them or, once `labels` is set, to relabel."""
        return self.rows.team.run_in_order(
            <RangeTask>self.task, <void*>self, 0, self.rows.n, DISTINCT_POLL_ROWS,
            self.rows.read_cycles,
        )

    cdef void task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Py_ssize_t i
        cdef const char* row
        cdef Slot* slot
        cdef Ranked* entry
        cdef double key
        for i in range(first, end):
            if self.ranks[i] == 0 or self.ranks[i] < self.min_rank:
                continue
            row = self.rows.row(i, thread)
            key = fingerprint(row, self.rows.d, self.rows.is_float64)
            slot = self.slot_for(row, key)
            if slot.row and self.labels:
                self.labels[i] = self.targets[slot.number]
            elif slot.row:
                self.top[slot.number].copies += 1
            elif self.ranks[i] > self.min_rank and not self.labels:
                entry = self.top + self.count
                entry[0] = Ranked(self.ranks[i], key, i, 1, entry.row)
                slot[0] = Slot(entry.row, key, self.count)
                memcpy(entry.row, row, self.rows.row_bytes)
                self.count += 1
                if self.count == 2 * self.limit:
                    self.trim()

    cdef Slot* slot_for(self, const char* row, double key) noexcept nogil:
        return find_slot(self.table, 4 * self.limit, row, key, self.rows.d, self.rows.is_float64)

    cdef void trim(self) noexcept nogil:
        """Sort the rows collected, keep the best `limit`, and rebuild the hash table."""
        cdef Py_ssize_t i
        qsort(self.top, self.count, sizeof(Ranked), by_rank)
        if self.count >= self.limit:
            self.count, self.min_rank = self.limit, self.top[self.limit - 1].rank
        memset(self.table, 0, 4 * self.limit * sizeof(Slot))
        for i in range(self.count):
            self.slot_for(self.top[i].row, self.top[i].key)[0] = Slot(
                self.top[i].row, self.top[i].key, i
            )
