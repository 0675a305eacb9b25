"""Ruling centres out under Manhattan distance, by sums of differences between bytes.

A row is first clamped to the box around the centres, which lowers all its distances alike. Rows and
centres are then rounded to 256 levels. By the triangle inequality, a distance between rounded
points is wrong by at most the two points' own distances from their rounded forms.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..core.distances cimport Centers, center_at
from ..core.lanes cimport MAGNITUDES
from ..core.simd cimport (
    LANES, add_byte_gaps, at_most, bits_of, first_bits, interleave, load,
    load_first, lowest_bit, magnitude, maximum, min_lane, minimum, round_up, shift_left, splat,
    splat_i, store, sum_lanes, to_float, to_int, vf, vi,
)
from ..core.tuning cimport CENTERS_PER_SURVIVOR
from ..data.rows cimport Rows
from .separable cimport sum_terms

cdef enum:
    SCREEN_ROWS = 4  # that share each load of the centres

# In steps for each column. It covers all the roundings of floats here, on values of up to 255.
cdef float ROUNDING = 1e-3


@cython.final
cdef class ByteScreen:
    """For float32 rows of up to 4,096 columns, beyond which floats would round too much."""

    def __cinit__(self, Rows rows not None, Py_ssize_t k):
        cdef Py_ssize_t width = round_up(rows.d, 4 * LANES)
        self.n_units, self.stride = width // 8, round_up(k, LANES)
        self.lows = <float*>rows.arena.zeros(width * sizeof(float))
        self.highs = <float*>rows.arena.zeros(width * sizeof(float))
        self.errors = <float*>rows.arena.zeros(self.stride * sizeof(float))
        self.packed = <vi*>rows.arena.zeros(self.stride * width)
        self.scratch = <vi*>rows.arena.zeros(rows.team.size * SCREEN_ROWS * width)

    cdef void prepare(self, const Centers* centers) noexcept nogil:
        cdef Py_ssize_t c, j, unit
        cdef const float* center
        cdef float outside, widest = 0
        cdef int64_t* out
        self.centers = centers
        for j in range(centers.d):
            self.lows[j], self.highs[j] = INFINITY, -INFINITY
        for c in range(centers.k):
            center = <const float*>center_at(centers, c)
            for j in range(centers.d):
                self.lows[j] = min(self.lows[j], center[j])
                self.highs[j] = max(self.highs[j], center[j])
        for j in range(centers.d):
            widest = max(widest, self.highs[j] - self.lows[j])
        self.step, self.is_usable = widest / 255, 1e-15 < widest < 1e30
        if not self.is_usable:
            return
        for c in range(centers.k):
            self.errors[c] = self.quantise(<float*>center_at(centers, c), self.scratch, &outside)
            out = <int64_t*>(self.packed + c // LANES * 2 * self.n_units + c % 2) + c % LANES // 2
            for unit in range(self.n_units):
                out[unit * LANES] = (<const int64_t*>self.scratch)[unit]
        for c in range(centers.k, self.stride):
            self.errors[c] = INFINITY

    cdef float quantise(self, const float* values, vi* out, float* outside) noexcept nogil:
        """Returns a bound on the rounding's error in steps, and writes the distance to the box."""
        cdef vf value, low, clamped, levels, error = splat(0), beyond = error
        cdef vf inverse = splat(1 / self.step)
        cdef Py_ssize_t j, first, d = self.centers.d
        cdef vi word, rounded
        cdef int byte
        for first from 0 <= first < d by 4 * LANES:
            word = splat_i(0)
            for byte in range(4):
                j = first + byte * LANES
                if j >= d:
                    break
                value = load(values + j) if j + LANES <= d else load_first(values + j, d - j)
                low = load(self.lows + j)
                clamped = minimum(maximum(value, low), load(self.highs + j))
                levels = (clamped - low) * inverse
                rounded = to_int(levels + splat(0.5))
                beyond += magnitude(value - clamped)
                error += magnitude(levels - to_float(rounded))
                word |= shift_left(rounded, 8 * byte)
            out[first // (4 * LANES)] = word
        outside[0] = sum_lanes(beyond)
        return sum_lanes(error) * (1 + ROUNDING) + d * ROUNDING

    cdef bint score(
        self, const char* const* rows, int count, float* scores, int thread
    ) noexcept nogil:
        """Write each row's distances to the centres that may be its nearest, and lower bounds.

        Returns false, and gives up, if too many centres are left.
        """
        cdef Py_ssize_t c, unit, n_units = self.n_units, k = self.centers.k, d = self.centers.d
        cdef int64_t* bytes = <int64_t*>self.scratch + thread * SCREEN_ROWS * n_units
        cdef float errors[SCREEN_ROWS]
        cdef float outside[SCREEN_ROWS]
        cdef vi even[SCREEN_ROWS]
        cdef vi odd[SCREEN_ROWS]
        cdef vf least[SCREEN_ROWS]
        cdef vf sums, limit, lower
        cdef const vi* packed
        cdef int64_t* own
        cdef float* line
        cdef unsigned left
        cdef int top, r
        cdef Py_ssize_t budget = count * k // CENTERS_PER_SURVIVOR
        for top from 0 <= top < count by SCREEN_ROWS:
            for r in range(SCREEN_ROWS):
                own = bytes + r * n_units
                errors[r] = self.quantise(<const float*>rows[top + r], <vi*>own, outside + r)
                least[r] = splat(INFINITY)
                if not outside[r] < 1e30:
                    return False
            for c from 0 <= c < k by LANES:
                packed = self.packed + c // LANES * 2 * n_units
                for r in range(SCREEN_ROWS):
                    even[r] = odd[r] = splat_i(0)
                for unit in range(n_units):
                    for r in range(SCREEN_ROWS):
                        own = bytes + r * n_units + unit
                        even[r] = add_byte_gaps(even[r], own, packed[2 * unit])
                        odd[r] = add_byte_gaps(odd[r], own, packed[2 * unit + 1])
                for r in range(SCREEN_ROWS):
                    sums = to_float(interleave(even[r], odd[r]))
                    least[r] = minimum(least[r], sums + load(self.errors + c))
                    store(scores + (top + r) * self.stride + c, sums - load(self.errors + c))
            for r in range(min(count - top, <int>SCREEN_ROWS)):
                line = scores + (top + r) * self.stride
                limit = splat(min_lane(least[r]) + 2 * errors[r])
                for c from 0 <= c < k by LANES:
                    sums = load(line + c)
                    lower = (sums - splat(errors[r])) * splat(self.step) + splat(outside[r])
                    store(line + c, maximum(lower, splat(0)))
                    left = bits_of(at_most(sums, limit)) & first_bits(k - c)
                    while left:
                        unit, left, budget = c + lowest_bit(left), left & (left - 1), budget - 1
                        line[unit] = sum_terms(
                            rows[top + r], center_at(self.centers, unit), 0, d, MAGNITUDES, False
                        )
                if budget < 0:
                    return False
        return True
