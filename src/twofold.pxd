"""Sums in twice float64's precision, as a high and a low half (Ogita, Rump and Oishi 2005)."""

from .simd cimport vd


cdef inline void add_twofold(double* high, double* low, double value) noexcept nogil:
    cdef double total = high[0] + value, taken = total - high[0]
    low[0] += (high[0] - (total - taken)) + (value - taken)
    high[0] = total


cdef inline void add_twofold_lanes(vd* high, vd* low, vd value) noexcept nogil:
    cdef vd total = high[0] + value, taken = total - high[0]
    low[0] += (high[0] - (total - taken)) + (value - taken)
    high[0] = total
