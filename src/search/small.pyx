"""Nearest centres straight from the definition, for inputs so small that set-up would dominate."""

cimport cython
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport defined_distance, defined_distances, value_at
from ..core.memory cimport address
from ..core.simd cimport (
    HALF, LANES, column_at, column_at_d, if_less_d, is_default_float_mode, minimum_d, narrow,
    round_up, splat_d, store, store_i, sum_lanes_d, to_int, vd, widen,
)
from ..core.tuning cimport MAX_SHORTCUT_OPERATIONS, MIN_LANE_ROWS
from ..data.rows cimport BLOCK, Block, Rows, point_at
from ..data.storage cimport StridedMatrix, describe
from .collectors cimport pad_labels
from .nearest cimport Found, Search

cdef object empty, ndarray, FLOAT32, FLOAT64, INT32
from numpy import dtype, empty, ndarray

FLOAT32, FLOAT64, INT32 = dtype("f"), dtype("d"), dtype("int32")

cdef enum:
    # LANES rows are transposed on the stack, which this limits.
    MAX_SMALL_COLUMNS = 256


cpdef double vector_operations(Py_ssize_t n, Py_ssize_t k, Py_ssize_t d) noexcept:
    """About the cost of labelling n rows here, or infinity if they are too wide."""
    if n < MIN_LANE_ROWS:
        return <double>n * k * (d + 2)
    if d > MAX_SMALL_COLUMNS:
        return INFINITY
    return <double>round_up(n, LANES) / HALF * k * (d + 2)


cdef bint are_finite(const StridedMatrix* centers, bint is_float64) noexcept nogil:
    cdef Py_ssize_t c, j
    cdef bint finite = True
    for c in range(centers.n):
        for j in range(centers.d):
            finite &= isfinite(value_at(centers.data + c * centers.row_stride, j, is_float64)) != 0
    return finite


cdef inline bint label_row(
    const char* row, const StridedMatrix* centers, bint is_float64, int32_t* label
) noexcept nogil:
    """Write one row's nearest centre to `label`. Returns whether all its distances are finite."""
    cdef Py_ssize_t c, nearest = 0
    cdef double distance, best = INFINITY, total = 0
    for c in range(centers.n):
        distance = defined_distance(
            row, centers.data + c * centers.row_stride, centers.d, is_float64
        )
        nearest += (c - nearest) * (distance < best)
        best = min(best, distance)
        total += distance
    label[0] = nearest
    return isfinite(total)


cdef inline bint label_lanes(
    const char* const* rows, const StridedMatrix* centers, Py_ssize_t d, bint is_float64,
    int32_t* labels,
) noexcept nogil:
    """Write the `labels` of LANES rows. Returns whether their least distances are finite."""
    cdef vd columns[2 * MAX_SMALL_COLUMNS]
    cdef float floats[LANES]
    cdef vd distance[2]
    cdef vd best[2]
    cdef vd label[2]
    cdef Py_ssize_t c, j
    cdef int half
    for j in range(d):
        if is_float64:
            columns[2 * j], columns[2 * j + 1] = column_at_d(rows, j), column_at_d(rows + HALF, j)
        else:
            store(floats, column_at(rows, j))
            columns[2 * j], columns[2 * j + 1] = widen(floats), widen(floats + HALF)
    for half in range(2):
        best[half], label[half] = splat_d(INFINITY), splat_d(0)
    for c in range(centers.n):
        defined_distances(columns, centers.data + c * centers.row_stride, d, is_float64, distance)
        for half in range(2):
            label[half] = if_less_d(distance[half], best[half], splat_d(c), label[half])
            best[half] = minimum_d(distance[half], best[half])
    store_i(labels, to_int(narrow(label[0], label[1])))
    return isfinite(sum_lanes_d(best[0] * splat_d(0) + best[1] * splat_d(0)))


cdef bint label_panel(
    const char* const* rows, const StridedMatrix* centers, bint is_float64, int32_t* labels
) noexcept nogil:
    """Call `label_lanes` so that the compiler knows when d is at most 4, and unrolls its loops."""
    cdef Py_ssize_t d = centers.d, few = min(max(d, 1), 4)
    if is_float64 and d <= 4:
        return label_lanes(rows, centers, few, True, labels)
    if d <= 4:
        return label_lanes(rows, centers, few, False, labels)
    return label_lanes(rows, centers, d, is_float64, labels)


@cython.final
cdef class SmallSearch(Search):
    """Computes every distance by the definition. It gives no useful bounds."""

    cdef StridedMatrix loaded

    def __init__(self, Rows rows not None, centers):
        if rows.d > MAX_SMALL_COLUMNS:
            raise ValueError(f"expected at most {MAX_SMALL_COLUMNS} columns")
        self.attach(rows, centers)
        self.pair_cycles, self.hides_copies = (rows.d + 2.0) / HALF, False

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        self.loaded.data, self.loaded.row_stride = self.centers.data, self.centers.row_bytes
        self.loaded.n = self.centers.k = end
        self.loaded.d = self.centers.d
        self.finite &= are_finite(&self.loaded, self.centers.is_float64)
        return 0

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef int r
        for r from 0 <= r < block.count by LANES:
            if not label_panel(
                &block.row[r], &self.loaded, self.centers.is_float64, &found.label[r]
            ):
                self.finite = False
        pad_labels(found, block.count)
        if bounds:
            for r in range(BLOCK):
                found.upper[r], found.lower[r] = INFINITY, 0


def assign_if_small(X, centers):
    """Each row's nearest centre, or None unless both are small, valid arrays of one float dtype."""
    if type(X) is not ndarray or type(centers) is not ndarray or not is_default_float_mode():
        return None
    kind = X.dtype
    if centers.dtype is not kind or (kind is not FLOAT32 and kind is not FLOAT64):
        return None
    cdef StridedMatrix rows, means
    cdef bint is_float64 = kind is FLOAT64
    if not (
        describe(X, is_float64, &rows)
        and describe(centers, is_float64, &means)
        and rows.d == means.d > 0
        and rows.column_stride == means.column_stride == (8 if is_float64 else 4)
        and 0 < vector_operations(rows.n, means.n, rows.d) <= MAX_SHORTCUT_OPERATIONS
    ):
        return None
    labels = empty(rows.n, INT32)
    cdef int32_t* out = <int32_t*>address(labels, "il", rows.n)
    cdef const char* some[LANES]
    cdef int32_t found[LANES]
    cdef Py_ssize_t i
    cdef bint finite = True
    if rows.n < MIN_LANE_ROWS:
        for i in range(rows.n):
            finite &= label_row(rows.data + i * rows.row_stride, &means, is_float64, out + i)
    else:
        finite = are_finite(&means, is_float64)
        for i from 0 <= i < rows.n by LANES:
            point_at(some, rows.data + i * rows.row_stride, rows.n - i, rows.row_stride)
            finite &= label_panel(some, &means, is_float64, found)
            memcpy(out + i, found, min(rows.n - i, <Py_ssize_t>LANES) * sizeof(int32_t))
    return labels if finite else None
