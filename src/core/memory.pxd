cimport cython


cdef extern from "Python.h":
    const bint PY_LITTLE_ENDIAN


@cython.final
cdef class Arena:
    cdef list chunks
    cdef char* free_start
    cdef Py_ssize_t free_bytes

    cdef void* take(self, Py_ssize_t size) except NULL
    cdef void* carve(self, Py_ssize_t size, object allocate) except NULL
    cdef object array(self, Py_ssize_t size)
    cdef void* zeros(self, Py_ssize_t size) except NULL
    cdef void* reserve(self, Py_ssize_t size) except NULL


cdef void* address(object array, str code, Py_ssize_t count) except? NULL


cdef inline char type_code(const char* format) noexcept:
    """The struct code in a buffer's format, after any prefix that names the native byte order."""
    return format[format[0] == b"<" and PY_LITTLE_ENDIAN]
