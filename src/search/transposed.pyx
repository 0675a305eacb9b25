"""The centres transposed, in their own dtype, so that a vector holds one column of many centres.

They are stored in chunks of up to four vectors' worth of centres, whose sums fit the registers.
"""

cimport cython

from ..core.distances cimport Centers, center_at
from ..core.simd cimport HALF, LANES, ceil_div, load, load_first, round_up, transpose, vf
from ..core.team cimport Task
from ..core.tuning cimport TRANSPOSE_TASK_COLUMNS
from ..data.rows cimport Rows, point_at


@cython.final
cdef class TransposedCenters:
    def __cinit__(self, Rows rows not None, Py_ssize_t k):
        self.rows = rows
        self.lanes = HALF if rows.is_float64 else LANES
        self.width = 1 if k <= self.lanes else 2 if k <= 2 * self.lanes else 4
        self.chunk_centers = self.width * self.lanes
        self.n_bands = ceil_div(rows.d, TRANSPOSE_TASK_COLUMNS)
        self.data = <char*>rows.arena.take(round_up(k, self.chunk_centers) * rows.row_bytes)

    cdef int load_range(self, const Centers* centers, Py_ssize_t first) except -1 nogil:
        """Take in the centres from `first` on. The last one fills the rest of its chunk."""
        self.centers, self.first_vector = centers, first // self.lanes
        cdef Py_ssize_t size = self.chunk_centers
        cdef Py_ssize_t n_chunks = ceil_div(centers.k, size) - first // size
        return self.rows.team.run(
            <Task>self.load_task, <void*>self, n_chunks * self.n_bands,
            (centers.k - first + self.lanes) * self.rows.row_bytes / 8.0,
        )

    cdef void load_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t chunk = self.first_vector // self.width + task // self.n_bands
        cdef Py_ssize_t start = task % self.n_bands * TRANSPOSE_TASK_COLUMNS, end = min(
            start + TRANSPOSE_TASK_COLUMNS, self.rows.d
        )
        cdef Py_ssize_t j, first, vector, k = self.centers.k, width = self.width
        cdef const char* center[LANES]
        cdef vf square[LANES]
        cdef vf* out
        cdef int lane, count
        for vector in range(max(chunk * width, self.first_vector), (chunk + 1) * width):
            first = min(vector * self.lanes, k - 1)
            point_at(center, center_at(self.centers, first), k - first, self.rows.row_bytes)
            out = <vf*>chunk_at(self, chunk) + vector % width
            if self.rows.is_float64:
                for j in range(start, end):
                    for lane in range(HALF):
                        (<double*>(out + j * width))[lane] = (<const double*>center[lane])[j]
                continue
            for j from start <= j < end by LANES:
                count = min(end - j, <Py_ssize_t>LANES)
                for lane in range(LANES):
                    if count == LANES:
                        square[lane] = load(<const float*>center[lane] + j)
                    else:
                        square[lane] = load_first(<const float*>center[lane] + j, count)
                transpose(square)
                for lane in range(LANES):
                    if lane < count:
                        out[(j + lane) * width] = square[lane]
