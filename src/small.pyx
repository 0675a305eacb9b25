"""Assignment straight from the definition, for inputs so small that setting up would dominate."""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t

from .distances cimport defined_distance
from .memory cimport address
from .storage cimport Source, describe

cdef object empty, ndarray, FLOAT32, FLOAT64, INT32
from numpy import dtype, empty, ndarray

FLOAT32, FLOAT64, INT32 = dtype("f"), dtype("d"), dtype("int32")

cdef enum:
    MOST_WORK = 8000  # rows x centres x (columns + 2), beyond which vectors make up for set-up


cdef inline bint label_rows(
    const Source* rows, const Source* centers, bint wide, int32_t* labels
) noexcept nogil:
    cdef Py_ssize_t i, c, label
    cdef double distance, best, total = 0
    for i in range(rows.n):
        label, best = 0, INFINITY
        for c in range(centers.n):
            distance = defined_distance(
                rows.data + i * rows.row_stride, centers.data + c * centers.row_stride, rows.d, wide
            )
            label += (c - label) * (distance < best)
            best = min(best, distance)
            total += distance
        labels[i] = label
    return isfinite(total)


def assign_if_small(X, centers):
    """The labels; or None, unless these are small, valid arrays of one float dtype."""
    if type(X) is not ndarray or type(centers) is not ndarray:
        return None
    kind = X.dtype
    if centers.dtype is not kind or (kind is not FLOAT32 and kind is not FLOAT64):
        return None
    cdef Source rows, means
    cdef bint wide = kind is FLOAT64
    if not (
        describe(X, wide, &rows) and describe(centers, wide, &means) and rows.d == means.d > 0
        and rows.column_stride == means.column_stride == (8 if wide else 4)
        and 0 < <double>rows.n * means.n * (rows.d + 2) <= MOST_WORK
    ):
        return None
    labels = empty(rows.n, INT32)
    cdef int32_t* out = <int32_t*>address(labels, "il", rows.n)
    if label_rows(&rows, &means, True, out) if wide else label_rows(&rows, &means, False, out):
        return labels
    return None
