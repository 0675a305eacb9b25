"""Double-double sums, which keep twice float64's precision in a high and a low half.

Each addition is Knuth's TwoSum, as in Ogita, Rump and Oishi (2005), *Accurate sum and dot product*.
"""

from .simd cimport spare_difference, vd


cdef inline void add_double_double(double* high, double* low, double value) noexcept nogil:
    cdef double total = high[0] + value, taken = total - high[0]
    low[0] += (high[0] - (total - taken)) + (value - taken)
    high[0] = total


cdef inline vd add_with_error(vd* high, vd value) noexcept nogil:
    """Add `value` to the high half. Returns the rounding error, which belongs in the low half."""
    cdef vd old = high[0], total = old + value, taken = spare_difference(total, old)
    high[0] = total
    return spare_difference(old, total - taken) + spare_difference(value, taken)
