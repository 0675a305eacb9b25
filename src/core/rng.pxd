"""SplitMix64 random numbers (Steele, Lea and Flood 2014).

Kernels have their own generator because making one of NumPy's takes longer than a small seeding.
"""

from libc.stdint cimport uint64_t


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """A uniform random number in [0, 1)."""
    return <double><long long>(next_bits(state) >> 11) * 1.1102230246251565e-16


cdef inline double bell_shaped(uint64_t* state) noexcept nogil:
    """The sum of four uniform numbers, scaled to mean 0 and deviation 1: nearly normal."""
    cdef uint64_t bits = next_bits(state)
    cdef int total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48)
    return (total - 131070) / 37837.2
