from .frame cimport Panel
from .margins cimport Tier
from .simd cimport vf, vi


cdef struct Ranking:
    # For each row of a panel: its two least scores, and where the centre with the least one is.
    vf best, second
    vi place


cdef void score_centers(
    const Tier* tier, const Panel* const* rows, Py_ssize_t count, vf* scores
) noexcept nogil
cdef void rank_centers(
    const Tier* tier, const Panel* const* rows, int n_panels, Py_ssize_t first, Py_ssize_t end,
    vf* minima, Ranking* ranks,
) noexcept nogil
