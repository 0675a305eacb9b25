"""Converting rows of any real dtype and strides to floats or doubles."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from ..core.memory cimport type_code
from ..core.real cimport Real
from ..core.simd cimport prefetch

cdef enum:
    # How far ahead to prefetch.
    LEAD_ROWS = 12
    LEAD_LINES = 8


cdef struct Half:
    uint16_t bits


cdef struct BFloat:
    uint16_t bits  # the upper half of a float


ctypedef fused Stored:
    float
    double
    Half
    BFloat
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t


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


cdef inline float from_bfloat(uint16_t upper) noexcept nogil:
    cdef uint32_t bits = <uint32_t>upper << 16
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline void put(const Stored* value, Real* out) noexcept nogil:
    if Stored is Half:
        out[0] = from_half(value.bits)
    elif Stored is BFloat:
        out[0] = from_bfloat(value.bits)
    else:
        out[0] = <Real>value[0]


cdef void copy_values(
    const StridedMatrix* source, const Stored* data, const Py_ssize_t* index, int count, Real* out,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t r, j, d = source.d
    cdef Py_ssize_t down = source.row_stride // <Py_ssize_t>sizeof(Stored)
    cdef Py_ssize_t across = source.column_stride // <Py_ssize_t>sizeof(Stored)
    cdef const Stored* start
    cdef Py_ssize_t line, per_line = max(64 // max(llabs(source.column_stride), 1), 1)
    if d >= 8 and llabs(across) < llabs(down):
        for r in range(count):
            start = data + index[min(r + LEAD_ROWS, count - 1)] * down
            for line from 0 <= line < min(d, LEAD_LINES * per_line) by per_line:
                prefetch(start + line * across)
            start = data + index[r] * down
            if across == 1:  # a loop of its own, for the compiler to vectorise
                for j in range(d):
                    put(start + j, out + r * width + j)
            else:
                for j in range(d):
                    put(start + j * across, out + r * width + j)
    else:
        for j in range(d):
            start = data + j * across
            for r in range(count):
                put(start + index[r] * down, out + r * width + j)
            # Columns are too many streams for the hardware to follow.
            for line in range(1, LEAD_LINES if down == 1 else 0):
                prefetch(start + index[count - 1] * down + line * 64 // <Py_ssize_t>sizeof(Stored))


cdef void copy_as(
    const StridedMatrix* source, const Py_ssize_t* index, int count, Real* out, Py_ssize_t width
) noexcept nogil:
    cdef const char* data = source.data
    if source.code == b"f":
        copy_values(source, <const float*>data, index, count, out, width)
    elif source.code == b"e":
        copy_values(source, <const Half*>data, index, count, out, width)
    elif source.code == b"E":
        copy_values(source, <const BFloat*>data, index, count, out, width)
    elif source.code == b"b":
        copy_values(source, <const int8_t*>data, index, count, out, width)
    elif source.code == b"B":
        copy_values(source, <const uint8_t*>data, index, count, out, width)
    elif Real is double:
        if source.code == b"d":
            copy_values(source, <const double*>data, index, count, out, width)
        elif source.code == b"h":
            copy_values(source, <const int16_t*>data, index, count, out, width)
        elif source.code == b"H":
            copy_values(source, <const uint16_t*>data, index, count, out, width)
        elif source.code == b"i":
            copy_values(source, <const int32_t*>data, index, count, out, width)
        elif source.code == b"I":
            copy_values(source, <const uint32_t*>data, index, count, out, width)
        elif source.code == b"q":
            copy_values(source, <const int64_t*>data, index, count, out, width)
        else:
            copy_values(source, <const uint64_t*>data, index, count, out, width)


cdef char sized_code(char code, Py_ssize_t size) noexcept:
    """The struct code of a type, with C's `long` named by its size."""
    if code == b"l":
        return b"q" if size == 8 else b"i"
    if code == b"L":
        return b"Q" if size == 8 else b"I"
    return code


cdef int describe(object array, bint is_float64, StridedMatrix* source) except -1:
    """Whether this is an aligned matrix of a native dtype that the rows' type holds.

    The caller keeps the array alive.
    """
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef char code = sized_code(type_code(view.format), view.itemsize)
    cdef bint readable = view.ndim == 2 and (code in b"febB" or is_float64 and code in b"dhHiIqQ")
    if readable:
        source[0] = StridedMatrix(
            <const char*>view.buf, view.shape[0], view.shape[1], view.strides[0],
            view.strides[1] if view.shape[1] > 1 else view.itemsize, code,
        )
    PyBuffer_Release(&view)
    return readable


cdef void copy_rows(
    const StridedMatrix* source, const Py_ssize_t* index, int count, bint is_float64, char* out,
    Py_ssize_t out_columns,
) noexcept nogil:
    if is_float64:
        copy_as(source, index, count, <double*>out, out_columns)
    else:
        copy_as(source, index, count, <float*>out, out_columns)
