"""A pass that does nothing but look for NaN, infinity and overflow, at the speed of memory."""

cimport cython
from libc.math cimport isfinite

from ..core.lanes cimport (
    Lanes, add_squared_difference, lane_total, lanes_at, last_lanes, same_lanes,
)
from ..core.simd cimport vf
from ..core.team cimport RangeTask
from ..core.tuning cimport FINITE_TASK_BYTES
from .rows cimport Rows

cdef enum:
    FINITE_STREAMS = 4  # places read at once: more overlap more cache misses, but take registers


cdef inline bint has_finite_squares(
    const char* values, Py_ssize_t size, bint is_float64
) noexcept nogil:
    """Whether the sum of the squares of `size` bytes of values is finite.

    The factor of 4 allows for differences between values, since (a - b)^2 <= 4 max(a^2, b^2).
    """
    cdef Lanes totals[FINITE_STREAMS]
    cdef Lanes zero = same_lanes(0)
    cdef Py_ssize_t offset, length = size // (FINITE_STREAMS * sizeof(vf)) * sizeof(vf)
    cdef int i
    for i in range(FINITE_STREAMS):
        totals[i] = zero
    for offset from 0 <= offset < length by sizeof(vf):
        for i in range(FINITE_STREAMS):
            add_squared_difference(
                totals + i, lanes_at(values + i * length + offset, is_float64), zero, is_float64
            )
    for offset from FINITE_STREAMS * length <= offset < size by sizeof(vf):
        length = min(size - offset, <Py_ssize_t>sizeof(vf))
        add_squared_difference(
            totals, last_lanes(values + offset, length, is_float64), zero, is_float64
        )
    cdef double total = 0
    for i in range(FINITE_STREAMS):
        total += lane_total(totals[i], is_float64)
    return isfinite(4 * total)


@cython.final
cdef class FiniteCheck:
    """Sets `passed` if the values are finite and too small to overflow a squared distance.

    False proves nothing: rows that do not lie in one run of memory are not looked at.
    """

    cdef Rows rows
    cdef readonly bint passed

    def __init__(self, Rows rows not None):
        cdef Py_ssize_t size = rows.n * rows.row_bytes
        self.rows = rows
        self.passed = (
            rows.contiguous and not rows.normalize and not rows.selection
            and rows.matrices.row_stride == rows.row_bytes
        )
        if self.passed:
            with nogil:
                rows.team.run_ranges(
                    <RangeTask>self.task, <void*>self, size, FINITE_TASK_BYTES, size / 16.0
                )

    cdef void task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef const char* values = self.rows.matrices.data + first
        # The constant argument lets each call compile to a specialised loop.
        if not (
            has_finite_squares(values, end - first, True) if self.rows.is_float64
            else has_finite_squares(values, end - first, False)
        ):
            self.passed = False
