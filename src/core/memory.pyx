"""Scratch memory, and checked access to the arrays that Python hands in."""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset

from .simd cimport round_up

cdef object empty, uint8, cleared
import mmap
from contextlib import suppress

from numpy import empty, uint8, zeros as cleared


cdef extern from *:
    """
    #if defined(__SANITIZE_ADDRESS__)
    #include <sanitizer/asan_interface.h>
    #define FENCE 256
    #else
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #define ASAN_UNPOISON_MEMORY_REGION(start, size) (void)(size)
    #define FENCE 0
    #endif
    """
    # AddressSanitizer sees whole chunks, unless it is told of the pieces and the gaps between.
    const Py_ssize_t FENCE
    void forbid "ASAN_POISON_MEMORY_REGION"(void* start, size_t size)
    void allow "ASAN_UNPOISON_MEMORY_REGION"(void* start, size_t size)


cdef enum:
    ALIGNMENT = 64  # a cache line, and the widest vector
    CHUNK = 1 << 16  # small requests share one allocation


@cython.final
cdef class Arena:
    """Aligned memory that lives as long as the arena.

    NumPy allocates it, so that large pieces get huge pages and failure is a MemoryError.
    """

    def __cinit__(self):
        self.chunks = []

    cdef void* take(self, Py_ssize_t size) except NULL:
        return self.carve(size, empty)

    cdef void* carve(self, Py_ssize_t size, object allocate) except NULL:
        cdef char* start
        cdef Py_ssize_t wanted = size
        size = round_up(max(size, 1) + FENCE, ALIGNMENT)
        if size > self.free_bytes:
            self.free_bytes = max(size, <Py_ssize_t>CHUNK)
            chunk = allocate(self.free_bytes + ALIGNMENT, uint8)
            self.chunks.append(chunk)
            start = <char*>address(chunk, "B", self.free_bytes + ALIGNMENT)
            self.free_start = start + (-<size_t>start) % ALIGNMENT
            forbid(start, self.free_bytes + ALIGNMENT)
        start = self.free_start
        allow(start, wanted)
        self.free_start += size
        self.free_bytes -= size
        return start

    cdef object array(self, Py_ssize_t size):
        """`take`, as an array of bytes."""
        cdef char* start = <char*>self.take(size)
        chunk = self.chunks[len(self.chunks) - 1]
        cdef Py_ssize_t offset = start - <char*>address(chunk, "B", len(chunk))
        return chunk[offset:offset + size]

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        """A large piece is cleared by the system, and only where it is used."""
        return self.carve(size, cleared) if size > CHUNK else memset(self.take(size), 0, size)

    cdef void* reserve(self, Py_ssize_t size) except NULL:
        """Zeros, of which a few scattered runs will be used. Huge pages would take in all of it."""
        try:
            pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError(f"cannot reserve {size:,} bytes") from error
        with suppress(AttributeError, OSError):  # on a system without huge pages
            pages.madvise(mmap.MADV_NOHUGEPAGE)
        self.chunks.insert(0, pages)  # the last one is that being carved
        return address(pages, "B", size)


cdef void* address(object array, str code, Py_ssize_t count) except? NULL:
    """Where a contiguous array of `count` items starts, or NULL for None.

    `code` lists the struct codes allowed. The caller keeps the array alive. This stands in for
    memoryviews, whose support code would triple the time of a build.
    """
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef bint fits = view.len == count * view.itemsize and <Py_UCS4>type_code(view.format) in code
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    if not fits:
        raise TypeError(f"expected a contiguous array of {count} items of type {code!r}")
    return start
