"""An array that grows without the GIL. Its owner frees `items`."""

from libc.stdint cimport INT32_MAX
from libc.stdlib cimport realloc


cdef struct Growing:
    void* items
    Py_ssize_t count, capacity


cdef inline Py_ssize_t add_item(Growing* array, size_t size) except -1 nogil:
    """Make room for one more item, which may move them all, and return its index."""
    cdef Py_ssize_t capacity
    cdef void* items
    if array.count == array.capacity:
        capacity = min(array.capacity * 3 // 2 + 1024, <Py_ssize_t>INT32_MAX - 2)
        items = realloc(array.items, capacity * size) if capacity > array.count else NULL
        if not items:
            with gil:
                raise MemoryError
        array.items, array.capacity = items, capacity
    array.count += 1
    return array.count - 1
