"""Latitudes and longitudes as points on the unit sphere, and distances along it."""

cimport cython
from libc.string cimport memcpy

from ..core.arcs cimport squared_arcs
from ..core.distances cimport value_at
from ..core.memory cimport address
from ..core.simd cimport (
    HALF, all_above, load_d, load_first_d, magnitude_d, splat_d, store_d, vd,
)
from ..core.team cimport RangeTask
from .rows cimport BLOCK, Block, Rows, rows_per_task


cdef inline vd nearest_whole(vd values) noexcept nogil:
    cdef vd shift = splat_d(1.5 * 2.0 ** 52)  # a sum of this size has no bits for a fraction
    return values + shift - shift


cdef inline void sine_and_cosine(vd degrees, vd* sine, vd* cosine) noexcept nogil:
    """Right angles are taken off exactly, so 180 and -180 give the same point, as does a pole."""
    cdef vd quarters = nearest_whole(degrees * splat_d(1 / 90.0))
    cdef vd angle = (degrees - quarters * splat_d(90)) * splat_d(0.017453292519943295)  # pi / 180
    cdef vd square = angle * angle, odd = splat_d(1), even = odd
    cdef int n
    for n in range(8, 0, -1):  # Taylor's series
        odd = splat_d(1) - odd * square * splat_d(1 / (2.0 * n * (2 * n + 1)))
        even = splat_d(1) - even * square * splat_d(1 / (2.0 * n * (2 * n - 1)))
    quarters -= splat_d(4) * nearest_whole(quarters * splat_d(0.25))
    cdef vd turn_cosine = splat_d(1) - magnitude_d(quarters)
    cdef vd turn_sine = quarters * (splat_d(2) - magnitude_d(quarters))
    sine[0] = odd * angle * turn_cosine + even * turn_sine
    cosine[0] = even * turn_cosine - odd * angle * turn_sine


@cython.final
cdef class UnitVectors:
    """Writes three coordinates for each row of two angles in degrees, latitude first."""

    cdef Rows rows
    cdef double* out
    cdef readonly bint in_range  # whether all lie within 90 and 360 degrees of zero

    def __init__(self, Rows rows not None, out):
        if rows.d != 2 or not rows.dense:
            raise TypeError("expected dense rows of two columns")
        self.rows, self.out, self.in_range = rows, <double*>address(out, "d", 3 * rows.n), True
        with nogil:
            rows.team.run_ranges(
                <RangeTask>self.task, <void*>self, rows.n, rows_per_task(rows.n, 30), 30.0 * rows.n
            )

    cdef void task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef double values[3][BLOCK]
        cdef vd latitude, longitude, height, radius, sine, cosine
        cdef Py_ssize_t first
        cdef int r, j
        for first from start <= first < end by BLOCK:
            self.rows.read(&block, first, end, thread)
            for r in range(BLOCK):
                for j in range(2):
                    values[j][r] = value_at(block.row[r], j, self.rows.is_float64)
            for r from 0 <= r < BLOCK by HALF:
                latitude, longitude = load_d(&values[0][r]), load_d(&values[1][r])
                if not (
                    all_above(splat_d(90.00000000000001), magnitude_d(latitude))
                    and all_above(splat_d(360.00000000000006), magnitude_d(longitude))
                ):
                    self.in_range = False
                sine_and_cosine(latitude, &height, &radius)
                sine_and_cosine(longitude, &sine, &cosine)
                store_d(&values[0][r], radius * cosine)
                store_d(&values[1][r], radius * sine)
                store_d(&values[2][r], height)
            for r in range(block.count):
                for j in range(3):
                    self.out[3 * (first + r) + j] = values[j][r] + 0.0  # which turns -0 into 0


def chords_to_arcs(squares, Py_ssize_t count):
    """Turn `count` squared chords into squared arcs, in place."""
    cdef double* values = <double*>address(squares, "d", count)
    cdef Py_ssize_t i, whole = count - count % HALF
    cdef vd last
    with nogil:
        for i from 0 <= i < whole by HALF:
            store_d(values + i, squared_arcs(load_d(values + i)))
        last = squared_arcs(load_first_d(values + whole, count - whole))
        memcpy(values + whole, &last, (count - whole) * sizeof(double))
