"""Converting rows of any real dtype and strides to floats or doubles."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from ..core.memory cimport type_code
from ..core.real cimport Real
from ..core.simd cimport (
    HALF, LANES, load, load_d, prefetch, prefetch_ragged, store, store_d, transpose, transpose_d,
    vd, vf,
)
from ..core.tuning cimport CONVERT_LEAD_COLUMNS, CONVERT_LEAD_LINES, CONVERT_LEAD_ROWS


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
    # A half's bits, moved into a float's fields, give 2^-112 times its value. The largest exponent
    # stands for infinity or NaN, and is set apart.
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


cdef enum:
    STRIP_COLUMNS = 16  # transposed together, which fills whole cache lines of the rows
    STRIP_ROWS = 48


cdef void transpose_strip(
    const Real* strip, Py_ssize_t across, int count, Real* out, Py_ssize_t width
) noexcept nogil:
    """Write `count` rows, at least LANES, of STRIP_COLUMNS columns that lie `across` apart."""
    cdef int r, j, lane, size = LANES if Real is float else HALF
    cdef vf floats[LANES]
    cdef vd doubles[HALF]
    for r from 0 <= r < count by size:
        r = min(r, count - size)
        for j from 0 <= j < STRIP_COLUMNS by size:
            if Real is float:
                for lane in range(LANES):
                    floats[lane] = load(strip + (j + lane) * across + r)
                transpose(floats)
                for lane in range(LANES):
                    store(out + (r + lane) * width + j, floats[lane])
            else:
                for lane in range(HALF):
                    doubles[lane] = load_d(strip + (j + lane) * across + r)
                transpose_d(doubles)
                for lane in range(HALF):
                    store_d(out + (r + lane) * width + j, doubles[lane])


cdef inline bint is_run(const Py_ssize_t* index, int count) noexcept nogil:
    cdef Py_ssize_t r, gaps = 0
    for r in range(count):
        gaps |= index[r] - index[0] - r
    return gaps == 0


cdef void copy_values(
    const StridedMatrix* matrix, const Stored* data, const Py_ssize_t* index, int count, Real* out,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t r, j, d = matrix.d
    cdef Py_ssize_t down = matrix.row_stride // <Py_ssize_t>sizeof(Stored)
    cdef Py_ssize_t across = matrix.column_stride // <Py_ssize_t>sizeof(Stored)
    cdef const Stored* start
    cdef Real strip[STRIP_COLUMNS * STRIP_ROWS]
    cdef Py_ssize_t first, done = 0
    cdef Py_ssize_t line, per_line = max(64 // max(llabs(matrix.column_stride), 1), 1)
    if d >= 8 and llabs(across) < llabs(down):
        for r in range(count):
            start = data + index[min(r + CONVERT_LEAD_ROWS, count - 1)] * down
            for line from 0 <= line < min(d, CONVERT_LEAD_LINES * per_line) by per_line:
                prefetch(start + line * across)
            start = data + index[r] * down
            if across == 1:  # a loop of its own, for the compiler to vectorise
                for j in range(d):
                    put(start + j, out + r * width + j)
            else:
                for j in range(d):
                    put(start + j * across, out + r * width + j)
    else:
        if down == 1 and LANES <= count <= STRIP_ROWS and is_run(index, count):
            done = d - d % STRIP_COLUMNS
        for first from 0 <= first < done by STRIP_COLUMNS:
            start = data + first * across + index[0]
            for j in range(CONVERT_LEAD_COLUMNS, CONVERT_LEAD_COLUMNS + STRIP_COLUMNS):
                prefetch_ragged(<const char*>(start + j * across), count * sizeof(Stored))
            if Stored is Real:
                transpose_strip(start, across, count, out + first, width)
            else:
                for j in range(STRIP_COLUMNS):
                    for r in range(count):
                        put(start + j * across + r, strip + j * STRIP_ROWS + r)
                transpose_strip(&strip[0], STRIP_ROWS, count, out + first, width)
        for j in range(done, d):
            start = data + j * across
            for r in range(count):
                put(start + index[r] * down, out + r * width + j)
            if down == 1 and count > 1:  # more streams than the hardware can prefetch
                start += index[count - 1]
                for line in range(1, CONVERT_LEAD_LINES):
                    prefetch(start + line * 64 // <Py_ssize_t>sizeof(Stored))


cdef void copy_as(
    const StridedMatrix* matrix, const Py_ssize_t* index, int count, Real* out, Py_ssize_t width
) noexcept nogil:
    cdef const char* data = matrix.data
    if matrix.code == b"f":
        copy_values(matrix, <const float*>data, index, count, out, width)
    elif matrix.code == b"e":
        copy_values(matrix, <const Half*>data, index, count, out, width)
    elif matrix.code == b"E":
        copy_values(matrix, <const BFloat*>data, index, count, out, width)
    elif matrix.code == b"b":
        copy_values(matrix, <const int8_t*>data, index, count, out, width)
    elif matrix.code == b"B":
        copy_values(matrix, <const uint8_t*>data, index, count, out, width)
    elif Real is double:
        if matrix.code == b"d":
            copy_values(matrix, <const double*>data, index, count, out, width)
        elif matrix.code == b"h":
            copy_values(matrix, <const int16_t*>data, index, count, out, width)
        elif matrix.code == b"H":
            copy_values(matrix, <const uint16_t*>data, index, count, out, width)
        elif matrix.code == b"i":
            copy_values(matrix, <const int32_t*>data, index, count, out, width)
        elif matrix.code == b"I":
            copy_values(matrix, <const uint32_t*>data, index, count, out, width)
        elif matrix.code == b"q":
            copy_values(matrix, <const int64_t*>data, index, count, out, width)
        else:
            copy_values(matrix, <const uint64_t*>data, index, count, out, width)


cdef char sized_code(char code, Py_ssize_t size) noexcept:
    """The struct code of a type, with C's `long` named by its size."""
    if code == b"l":
        return b"q" if size == 8 else b"i"
    if code == b"L":
        return b"Q" if size == 8 else b"I"
    return code


cdef int describe(object array, bint is_float64, StridedMatrix* matrix) except -1:
    """Fill in `matrix`, and return whether `array` is a matrix of a dtype that can be read.

    The dtype must be native, and must fit in floats unless `is_float64` is set. The caller checks
    the alignment, and keeps the array alive.
    """
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef char code = sized_code(type_code(view.format), view.itemsize)
    cdef bint readable = view.ndim == 2 and (code in b"febB" or is_float64 and code in b"dhHiIqQ")
    if readable:
        matrix[0] = StridedMatrix(
            <const char*>view.buf, view.shape[0], view.shape[1], view.strides[0],
            view.strides[1] if view.shape[1] > 1 else view.itemsize, code,
        )
    PyBuffer_Release(&view)
    return readable


cdef int describe_stored(object array, bint is_float64, StridedMatrix* matrix) except -1:
    """The same for an array that must be readable, and may hold bfloat16."""
    is_bfloat = array.dtype.char == "E"  # which the buffer protocol has no code for
    if not describe(array.view("f2") if is_bfloat else array, is_float64, matrix):
        raise TypeError("expected an aligned matrix of a native real dtype")
    if is_bfloat:
        matrix.code = b"E"
    return 0


cdef void copy_rows(
    const StridedMatrix* matrix, const Py_ssize_t* index, int count, bint is_float64, char* out,
    Py_ssize_t out_columns,
) noexcept nogil:
    """Convert the rows index[:count] into `out`, whose rows are `out_columns` values apart."""
    if is_float64:
        copy_as(matrix, index, count, <double*>out, out_columns)
    else:
        copy_as(matrix, index, count, <float*>out, out_columns)
