"""Sums in twice float64's precision, as a high and a low half (Ogita, Rump and Oishi 2005)."""

from .simd cimport spare_difference, vd


cdef inline void add_double_double(double* high, double* low, double value) noexcept nogil:
    cdef double total = high[0] + value, taken = total - high[0]
    low[0] += (high[0] - (total - taken)) + (value - taken)
    high[0] = total


cdef inline vd add_with_error(vd* high, vd value) noexcept nogil:
    """Add to the high half, and return what belongs in the low one."""
    cdef vd old = high[0], total = old + value, taken = spare_difference(total, old)
    high[0] = total
    return spare_difference(old, total - taken) + spare_difference(value, taken)
