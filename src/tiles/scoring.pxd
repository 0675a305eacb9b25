from ..core.simd cimport vf
from .error_bounds cimport PackedCenters
from .packing cimport Panel
from .ranking cimport Ranking


cdef struct Prefetch:
    # Rows to prefetch while tiles run, so that memory is not idle.
    const char* const* row
    const char* const* end
    Py_ssize_t row_bytes
    int pace  # how many rows to prefetch during each panel of centres


cdef void score_centers(
    const PackedCenters* tier, const Panel* const* rows, Py_ssize_t first, Py_ssize_t count,
    vf* scores,
) noexcept nogil
cdef void rank_centers(
    const PackedCenters* tier, const Panel* const* rows, int n_panels, Py_ssize_t first,
    Py_ssize_t end, vf* minima, Ranking* ranks, Prefetch* ahead,
) noexcept nogil
cdef void rank_few_rows(
    const PackedCenters* tier, const Panel* rows, int count, Py_ssize_t first, Py_ssize_t end,
    vf* minima, Ranking* rank,
) noexcept nogil
cdef void score_few_rows(
    const PackedCenters* tier, const Panel* rows, int count, Py_ssize_t k, vf* scores
) noexcept nogil
