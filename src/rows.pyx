"""How every kernel reads X: in blocks of rows, as floats or doubles, whatever the storage."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from .memory cimport Arena, address
from .simd cimport prefetch_bytes
from .team cimport Team

cdef enum:
    LEAD_BYTES = 6000  # what one core reads while a request goes to memory and back


cdef struct Half:
    uint16_t bits


ctypedef fused Stored:
    float
    double
    Half
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t

ctypedef fused Real:
    float
    double


cdef inline float from_half(uint16_t half) noexcept nogil:
    # Moved into a float's fields, a half is 2^-112 of its value. The top exponent is inf or NaN.
    cdef uint32_t bits = <uint32_t>(half & 0x7fff) << 13
    cdef float value
    memcpy(&value, &bits, 4)
    value *= <float>5.192296858534828e33
    memcpy(&bits, &value, 4)
    bits |= <uint32_t>(half & 0x8000) << 16 | <uint32_t>((half & 0x7c00) == 0x7c00) * 0x7f800000
    memcpy(&value, &bits, 4)
    return value


cdef inline void put(const Stored* value, Real* out) noexcept nogil:
    if Stored is Half:
        out[0] = from_half(value.bits)
    else:
        out[0] = <Real>value[0]


cdef void copy_rows(
    Rows rows, const Stored* data, const Py_ssize_t* index, int count, Real* out
) noexcept nogil:
    cdef Py_ssize_t r, j, d = rows.d
    cdef Py_ssize_t down = rows.row_stride // <Py_ssize_t>sizeof(Stored)
    cdef Py_ssize_t across = rows.column_stride // <Py_ssize_t>sizeof(Stored)
    cdef const Stored* start
    if across == 1 and d >= 8:
        for r in range(count):
            start = data + index[r] * down
            for j in range(d):
                put(start + j, out + r * d + j)
    else:
        for j in range(d):
            start = data + j * across
            for r in range(count):
                put(start + index[r] * down, out + r * d + j)


cdef void copy_as(Rows rows, const Py_ssize_t* index, int count, Real* out) noexcept nogil:
    cdef const char* data = rows.data
    if rows.code == b"f":
        copy_rows(rows, <const float*>data, index, count, out)
    elif rows.code == b"e":
        copy_rows(rows, <const Half*>data, index, count, out)
    elif rows.code == b"b":
        copy_rows(rows, <const int8_t*>data, index, count, out)
    elif rows.code == b"B":
        copy_rows(rows, <const uint8_t*>data, index, count, out)
    elif Real is double:
        if rows.code == b"d":
            copy_rows(rows, <const double*>data, index, count, out)
        elif rows.code == b"h":
            copy_rows(rows, <const int16_t*>data, index, count, out)
        elif rows.code == b"H":
            copy_rows(rows, <const uint16_t*>data, index, count, out)
        elif rows.code == b"i":
            copy_rows(rows, <const int32_t*>data, index, count, out)
        elif rows.code == b"I":
            copy_rows(rows, <const uint32_t*>data, index, count, out)
        elif rows.code == b"q":
            copy_rows(rows, <const int64_t*>data, index, count, out)
        else:
            copy_rows(rows, <const uint64_t*>data, index, count, out)


cdef char sized_code(char code, Py_ssize_t size) noexcept:
    """The struct code of a type, with C's `long` named by its size."""
    if code == b"l":
        return b"q" if size == 8 else b"i"
    if code == b"L":
        return b"Q" if size == 8 else b"I"
    return code


cdef class Rows:
    """The rows of one call, with their weights, its threads and its scratch memory.

    This class reads an aligned 2-D array of any real dtype and strides. Another storage needs
    only its own `convert`. What a thread has read stays valid until that thread reads again.
    """

    def __init__(self, array, bint wide, weights, int n_threads):
        cdef Py_buffer view
        PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
        cdef bint is_matrix = view.ndim == 2 and view.len > 0
        if is_matrix:
            self.data = <const char*>view.buf
            self.n, self.d = view.shape[0], view.shape[1]
            self.row_stride = view.strides[0]
            self.column_stride = view.strides[1] if self.d > 1 else view.itemsize
            self.code = sized_code(view.format[0], view.itemsize)
        PyBuffer_Release(&view)
        if not (is_matrix and (self.code in b"febB" or wide and self.code in b"dhHiIqQ")):
            raise TypeError("expected an aligned matrix of a native real dtype")
        self.owners = array, weights
        if wide:
            self.direct = self.code == b"d" and self.column_stride == sizeof(double)
        else:
            self.direct = self.code == b"f" and self.column_stride == sizeof(float)
        self.prepare(wide, weights, n_threads)

    cdef int prepare(self, bint wide, object weights, int n_threads) except -1:
        self.wide = wide
        self.row_bytes = self.d * (8 if wide else 4)
        self.read_cycles = 3 + self.row_bytes / 12.0
        self.lead = min(1 + LEAD_BYTES // self.row_bytes, <Py_ssize_t>BLOCK)
        self.weights = <const double*>address(weights, "d", self.n)
        self.team = Team(n_threads)
        self.arena = Arena()
        if not self.direct:
            self.scratch = <char*>self.arena.take(self.team.size * BLOCK * self.row_bytes)
        return 0

    cdef void* centers_address(self, object centers, Py_ssize_t k) except NULL:
        """Where an array of k centres starts; they have the dtype that rows are handed out in."""
        return address(centers, "d" if self.wide else "f", k * self.d)

    cdef void convert(self, const Py_ssize_t* index, int count, char* out) noexcept nogil:
        """Write the given rows, one after another, to `out`."""
        if self.wide:
            copy_as(self, index, count, <double*>out)
        else:
            copy_as(self, index, count, <float*>out)

    cdef void point(self, Block* block, Py_ssize_t step, int thread) noexcept nogil:
        """Fill in the rows for a block's indices; those `step` further on come next."""
        cdef Py_ssize_t r, last = block.count - 1, stride = self.row_stride
        cdef const char* data = self.data
        cdef char* scratch
        if self.direct:
            for r in range(BLOCK):
                block.row[r] = data + block.index[r] * stride
                block.row[BLOCK + r] = block.row[r] + step * stride
        else:
            stride = self.row_bytes
            scratch = self.scratch + thread * BLOCK * stride
            self.convert(block.index, block.count, scratch)
            for r in range(BLOCK):
                block.row[r] = block.row[BLOCK + r] = scratch + min(r, last) * stride

    cdef void read(
        self, Block* block, Py_ssize_t first, Py_ssize_t end, int thread
    ) noexcept nogil:
        """Read the rows from `first` up to `end`, or as many of them as a block holds."""
        cdef Py_ssize_t r
        block.count = min(end - first, <Py_ssize_t>BLOCK)
        for r in range(BLOCK):
            block.index[r] = min(first + r, end - 1)
        self.point(block, BLOCK if first + 2 * BLOCK <= self.n else 0, thread)

    cdef void gather(
        self, Block* block, Py_ssize_t base, const int32_t* offsets, Py_ssize_t done,
        Py_ssize_t count, int thread,
    ) noexcept nogil:
        """Read the rows base + offsets[done:count], or as many of them as a block holds."""
        cdef Py_ssize_t r, stride = self.row_stride
        cdef const char* data = self.data + base * stride
        offsets += done
        count -= done
        block.count = min(count, <Py_ssize_t>BLOCK)
        for r in range(block.count):
            block.index[r] = base + offsets[r]
        self.fetch(block, thread)
        if self.direct:
            for r in range(BLOCK, min(count, <Py_ssize_t>2 * BLOCK)):
                block.row[r] = data + offsets[r] * stride
            for r in range(0 if done else min(block.count, self.lead)):  # nothing led up to these
                prefetch_bytes(block.row[r], self.row_bytes)

    cdef void fetch(self, Block* block, int thread) noexcept nogil:
        """Read the rows block.index[:block.count]."""
        cdef Py_ssize_t r
        for r in range(block.count, BLOCK):
            block.index[r] = block.index[block.count - 1]
        self.point(block, 0, thread)

    cdef const char* row(self, Py_ssize_t index, int thread) noexcept nogil:
        if self.direct:
            return self.data + index * self.row_stride
        cdef char* scratch = self.scratch + thread * BLOCK * self.row_bytes
        self.convert(&index, 1, scratch)
        return scratch
