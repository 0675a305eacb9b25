"""Great-circle distances on the unit sphere, from the straight lines between its points."""

from .simd cimport all_above, if_less_d, maximum_d, minimum_d, root_d, splat_d, vd


cdef inline vd squared_arcs(vd squared_chords) noexcept nogil:
    """With q for a squared chord, the squared arc is 2 sum(q^n / (n^2 C(2 n, n))).

    That converges quickly for a short arc, so a long one is halved three times first.
    """
    cdef vd q = squared_chords, halved = minimum_d(q, splat_d(4)), factor = splat_d(1)
    cdef vd total = splat_d(0), longest = splat_d(0.16)
    cdef double coefficients[12]
    cdef int n, _
    if not all_above(longest, q):
        for _ in range(3):
            halved /= splat_d(2) + root_d(maximum_d(splat_d(4) - halved, splat_d(0)))
        # Each lane chooses for itself, so that its result does not depend on its neighbours.
        factor = if_less_d(q, longest, factor, splat_d(64))
        q = if_less_d(q, longest, q, halved)
    coefficients[0] = 1
    for n in range(1, 12):
        coefficients[n] = coefficients[n - 1] * n * n / ((2.0 * n + 1) * (2 * n + 2))
    for n in range(11, -1, -1):
        total = total * q + splat_d(coefficients[n])
    return total * q * factor
