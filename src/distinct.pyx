"""Numbering rows by their values."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from .copies cimport fingerprint, same_values, slot_of
from .memory cimport Arena, address
from .rows cimport Rows
from .simd cimport pieces
from .team cimport Task

cdef enum:
    TASK_ROWS = 256


cdef struct Numbering:
    void* rows
    const int64_t* indices
    int32_t* numbers
    int32_t* slots
    double* keys
    char* values
    Py_ssize_t count, limit, found, task


cdef void number_task(Numbering* job, Py_ssize_t _task, int thread) noexcept nogil:
    cdef Py_ssize_t i, d = (<Rows>job.rows).d, size = (<Rows>job.rows).row_bytes
    cdef bint wide = (<Rows>job.rows).wide
    cdef size_t slot, n_slots = 2 * job.limit + 1
    cdef const char* row
    cdef int32_t number
    cdef double key
    for i in range(job.task * TASK_ROWS, min((job.task + 1) * TASK_ROWS, job.count)):
        row = (<Rows>job.rows).row(job.indices[i], thread)
        key = fingerprint(row, d, wide)
        slot = slot_of(key, n_slots)
        number = job.slots[slot]
        while number >= 0 and not (
            job.keys[number] == key and same_values(row, job.values + number * size, d, wide)
        ):
            slot = (slot + 1) % n_slots
            number = job.slots[slot]
        if number < 0 and job.found < job.limit:
            number = job.slots[slot] = job.found
            job.keys[number] = key
            memcpy(job.values + number * size, row, size)
            job.found += 1
        job.numbers[i] = number


def number_distinct(Rows rows not None, indices, Py_ssize_t limit, numbers):
    """Give the rows at `indices` the numbers 0, 1, ... as new values turn up; copies share one.

    Values after the first `limit` get -1. Returns how many numbers were given.
    """
    cdef Arena arena = Arena()
    cdef Numbering job
    job.rows, job.count, job.limit, job.found = <void*>rows, len(indices), limit, 0
    job.indices = <const int64_t*>address(indices, "lq", job.count)
    job.numbers = <int32_t*>address(numbers, "il", job.count)
    job.keys = <double*>arena.take(limit * sizeof(double))
    job.values = <char*>arena.take(limit * rows.row_bytes)
    job.slots = <int32_t*>arena.take((2 * limit + 1) * sizeof(int32_t))
    memset(job.slots, -1, (2 * limit + 1) * sizeof(int32_t))
    cdef Py_ssize_t task
    with nogil:
        for task in range(pieces(job.count, TASK_ROWS)):  # in order, but open to Ctrl-C
            job.task = task
            rows.team.run(<Task>number_task, &job, 1, TASK_ROWS * (60 + rows.read_cycles))
    return job.found
