"""Hashing rows, to recognise those with equal values."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..core.distances cimport doubles_at, last_doubles, value_at
from ..core.simd cimport HALF, load_d, mul_add_d, splat_d, sum_lanes_d, vd


cdef struct Slot:
    # One place in a hash table of rows. A table of zeros is empty.
    const char* row
    double key  # the row's fingerprint
    Py_ssize_t number  # for the table's owner


cdef inline double fingerprint(const char* row, Py_ssize_t d, bint is_float64) noexcept nogil:
    """A weighted sum that equal rows share and others seldom do. NaN and infinity show in it."""
    cdef Py_ssize_t j = 0
    cdef vd total = splat_d(0)
    cdef double[8] factors = [0.1231, 0.0917, 0.0733, 0.1093, 0.0541, 0.0839, 0.0613, 0.1151]
    while j + HALF < d:
        total = mul_add_d(total, splat_d(-0.9993), doubles_at(row, j, is_float64))
        j += HALF
    total = mul_add_d(total, splat_d(-0.9993), last_doubles(row, j, d - j, is_float64))
    return sum_lanes_d(total * load_d(factors))


cdef inline size_t slot_of_bits(uint64_t bits, uint64_t n_slots) noexcept nogil:
    """Fibonacci hashing into the range from 0 to `n_slots` - 1."""
    return (((bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL) >> 32) * n_slots >> 32


cdef inline size_t slot_of(double fingerprint, size_t n_slots) noexcept nogil:
    cdef uint64_t bits
    fingerprint += 0.0  # turns -0.0 into 0.0, which it equals
    memcpy(&bits, &fingerprint, 8)
    return slot_of_bits(bits, n_slots)


cdef inline bint same_values(
    const char* a, const char* b, Py_ssize_t d, bint is_float64
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        if value_at(a, j, is_float64) != value_at(b, j, is_float64):
            return False
    return True


cdef inline Slot* find_slot(
    Slot* table, size_t n_slots, const char* row, double key, Py_ssize_t d, bint is_float64
) noexcept nogil:
    """The slot that holds a row equal to this one, or else the empty slot where it belongs.

    `key` is the row's fingerprint. This is linear probing, so the table must never be full.
    """
    cdef size_t i = slot_of(key, n_slots)
    while table[i].row:
        if table[i].key == key and same_values(row, table[i].row, d, is_float64):
            break
        i = i + 1 if i + 1 < n_slots else 0
    return table + i
