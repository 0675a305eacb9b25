cimport cython


@cython.final
cdef class Arena:
    cdef list chunks
    cdef char* free_start
    cdef Py_ssize_t free_bytes

    cdef void* take(self, Py_ssize_t size) except NULL
    cdef void* zeros(self, Py_ssize_t size) except NULL


cdef void* address(object array, str code, Py_ssize_t count) except? NULL
