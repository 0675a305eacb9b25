"""Scratch memory, and checked access to the arrays that Python hands in."""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset

from .simd cimport round_up
from .tuning cimport ARENA_CHUNK_BYTES

cdef object empty, uint8, cleared
import mmap
from contextlib import suppress

from numpy import empty, uint8, zeros as cleared


cdef extern from *:
    """
    #if defined(__SANITIZE_ADDRESS__)
    #include <sanitizer/asan_interface.h>
    #define REDZONE_BYTES 256
    #else
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #define ASAN_UNPOISON_MEMORY_REGION(start, size) (void)(size)
    #define REDZONE_BYTES 0
    #endif
    """
    # AddressSanitizer sees only whole chunks, so it is told of each allocation within them, and of
    # the gaps that are left between allocations.
    const Py_ssize_t REDZONE_BYTES
    void poison "ASAN_POISON_MEMORY_REGION"(void* start, size_t size)
    void unpoison "ASAN_UNPOISON_MEMORY_REGION"(void* start, size_t size)


cdef enum:
    ALIGNMENT = 64  # a cache line, and the widest vector


@cython.final
cdef class Arena:
    """Aligned memory that lives as long as the arena.

    NumPy allocates it, so that large requests get huge pages and failure is a MemoryError.
    """

    def __cinit__(self):
        self.chunks = []

    cdef void* take(self, Py_ssize_t size) except NULL:
        """Allocate `size` bytes, which are not cleared."""
        return self.carve(size, empty)

    cdef void* carve(self, Py_ssize_t size, object allocate) except NULL:
        """Cut `size` bytes from the last chunk, or from a new one that `allocate` makes."""
        cdef char* start
        cdef Py_ssize_t wanted = size
        size = round_up(max(size, 1) + REDZONE_BYTES, ALIGNMENT)
        if size > self.free_bytes:
            self.free_bytes = max(size, <Py_ssize_t>ARENA_CHUNK_BYTES)
            chunk = allocate(self.free_bytes + ALIGNMENT, uint8)
            self.chunks.append(chunk)
            start = <char*>address(chunk, "B", self.free_bytes + ALIGNMENT)
            self.free_start = start + (-<size_t>start) % ALIGNMENT
            poison(start, self.free_bytes + ALIGNMENT)
        start = self.free_start
        unpoison(start, wanted)
        self.free_start += size
        self.free_bytes -= size
        return start

    cdef object array(self, Py_ssize_t size):
        """Like `take`, but returns a NumPy array of bytes."""
        cdef char* start = <char*>self.take(size)
        chunk = self.chunks[len(self.chunks) - 1]
        cdef Py_ssize_t offset = start - <char*>address(chunk, "B", len(chunk))
        return chunk[offset:offset + size]

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        """Allocate zeros. The system clears a large allocation, page by page as it is used."""
        if size > ARENA_CHUNK_BYTES:
            return self.carve(size, cleared)
        return memset(self.take(size), 0, size)

    cdef void* reserve(self, Py_ssize_t size) except NULL:
        """Allocate zeros of which only a few scattered runs will be used.

        This avoids huge pages, with which those runs would bring all of it into memory.
        """
        try:
            pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError(f"cannot reserve {size:,} bytes") from error
        with suppress(AttributeError, OSError):  # on a system without huge pages
            pages.madvise(mmap.MADV_NOHUGEPAGE)
        self.chunks.insert(0, pages)  # `carve` is still cutting from the last chunk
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
