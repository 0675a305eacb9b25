cimport cython

from ..core.distances cimport Centers
from ..core.simd cimport vf
from ..data.rows cimport Rows


@cython.final
cdef class TransposedCenters:
    cdef Rows rows
    cdef const Centers* centers
    cdef char* data  # [chunk][column][centre of the chunk]
    cdef int width  # vectors in a chunk: 1, 2 or 4
    cdef Py_ssize_t lanes, chunk_centers, first_vector, n_bands

    cdef int load_range(self, const Centers* centers, Py_ssize_t first) except -1 nogil
    cdef void load_task(self, Py_ssize_t task, int thread) noexcept nogil


cdef inline const char* chunk_at(TransposedCenters columns, Py_ssize_t chunk) noexcept nogil:
    return columns.data + chunk * columns.rows.d * columns.width * sizeof(vf)
