"""Moving each centre to a weighted mean, in which a row may count for several centres."""

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..core.distances cimport doubles_at, last_doubles, set_value, value_at
from ..core.memory cimport address
from ..core.simd cimport HALF, load_d, mul_add_d, round_up, splat_d, store_d, vd
from ..core.team cimport RangeTask
from ..core.tuning cimport MIN_SOFT_SHARE, SOFT_PREFETCH_ROWS, TASK_CYCLES
from ..data.normalize cimport normalize_mean
from ..data.rows cimport Rows, rows_per_task


cdef struct Member:
    int32_t row
    float share


cdef inline void add_offset(
    const char* row, const char* center, double weight, Py_ssize_t d, bint is_float64, double* sums
) noexcept nogil:
    cdef Py_ssize_t j = 0
    cdef vd offset
    while j + HALF <= d:
        offset = doubles_at(row, j, is_float64) - load_d(<const double*>center + j)
        store_d(sums + j, mul_add_d(offset, splat_d(weight), load_d(sums + j)))
        j += HALF
    if j < d:
        offset = last_doubles(row, j, d - j, is_float64) - load_d(<const double*>center + j)
        store_d(sums + j, mul_add_d(offset, splat_d(weight), load_d(sums + j)))


@cython.final
cdef class SoftMeans:
    """Each row has a line of `labels`, and one of ascending `distances`, which may be infinite."""

    cdef Rows rows
    cdef object owners
    cdef char* centers
    cdef const int32_t* labels
    cdef float* shares  # written over the distances
    cdef Py_ssize_t k, length, width
    cdef Py_ssize_t* starts  # of each centre's members
    cdef Member* members
    cdef double* scratch  # for each thread, the sums and then the old centre
    cdef float softness
    cdef double stride

    def __init__(self, Rows rows not None, centers, labels, distances):
        self.rows, self.owners = rows, (centers, labels, distances)
        self.k, self.length, self.width = len(centers), labels.shape[1], round_up(rows.d, 16)
        self.centers = <char*>rows.centers_address(centers, self.k)
        self.labels = <const int32_t*>address(labels, "il", rows.n * self.length)
        self.shares = <float*>address(distances, "f", rows.n * self.length)
        self.starts = <Py_ssize_t*>rows.arena.take((self.k + 2) * sizeof(Py_ssize_t))
        self.members = <Member*>rows.arena.take((rows.n * self.length + 1) * sizeof(Member))
        self.scratch = <double*>rows.arena.zeros(rows.team.size * 2 * self.width * sizeof(double))

    def move(self, float softness, double stride):
        """Move the centres `stride` times the way to their means, and use up the distances.

        A centre whose distance is 1 + `softness` times the least gets about a third as much of the
        row as the nearest does.
        """
        cdef Py_ssize_t n = self.rows.n
        cdef double cycles = n * (10 + 3 * self.rows.read_cycles)
        self.softness, self.stride = softness, stride
        with nogil:
            self.rows.team.run_ranges(
                <RangeTask>self.share_task, <void*>self, n, rows_per_task(n, 30), 30.0 * n
            )
            self.list_members()
            self.rows.team.run_ranges(
                <RangeTask>self.move_task, <void*>self, self.k,
                <Py_ssize_t>(self.k * TASK_CYCLES / cycles) + 1, cycles,
            )

    cdef void share_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef float* shares
        cdef float least, rate, share, total
        cdef Py_ssize_t row, i
        for row in range(first, end):
            shares = self.shares + row * self.length
            least, total = shares[0], 1
            rate = 1 / (4 * self.softness * least + <float>1e-30)
            for i in range(1, self.length):
                share = 1 - (shares[i] - least) * rate  # its fourth power is close to exp(-x)
                share = share * share * share * share if share > 0 else 0
                shares[i] = share if share > MIN_SOFT_SHARE and self.softness else 0
                total += shares[i]
            shares[0] = least < INFINITY
            for i in range(self.length):
                shares[i] /= total

    cdef void list_members(self) noexcept nogil:
        """A counting sort, without branches. Each centre's members are in the order of the rows."""
        cdef Py_ssize_t* starts = self.starts
        cdef Py_ssize_t row, i, c, size = self.rows.n * self.length
        cdef bint is_member
        memset(starts, 0, (self.k + 2) * sizeof(Py_ssize_t))
        for i in range(size):
            starts[self.labels[i] + 2] += self.shares[i] > 0
        for c in range(self.k):
            starts[c + 2] += starts[c + 1]
        for row in range(self.rows.n):
            for i in range(row * self.length, (row + 1) * self.length):
                c, is_member = self.labels[i] + 1, self.shares[i] > 0
                self.members[size + (starts[c] - size) * is_member] = Member(row, self.shares[i])
                starts[c] += is_member

    cdef void move_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef double* sums = self.scratch + thread * 2 * self.width
        cdef double* old = sums + self.width
        cdef Py_ssize_t c, i, j, d = self.rows.d, last = self.starts[self.k] - 1
        cdef bint is_float64 = self.rows.is_float64
        cdef char* center
        cdef const char* row
        cdef double weight, total, value, limit = INFINITY if is_float64 else FLT_MAX
        for c in range(first, end):
            center, total = self.centers + c * self.rows.row_bytes, 0
            for j in range(d):
                sums[j], old[j] = 0, value_at(center, j, is_float64)
            for i in range(self.starts[c], self.starts[c + 1]):
                self.rows.prefetch_row(self.members[min(i + SOFT_PREFETCH_ROWS, last)].row)
                row, weight = self.rows.row(self.members[i].row, thread), self.members[i].share
                if self.rows.weights:
                    weight *= self.rows.weights[self.members[i].row]
                total += weight
                if is_float64:
                    add_offset(row, <char*>old, weight, d, True, sums)
                else:
                    add_offset(row, <char*>old, weight, d, False, sums)
            if not total:
                continue
            for j in range(d):
                value = old[j] + self.stride * sums[j] / total
                set_value(<char*>sums, j, min(max(value, -limit), limit), is_float64)
            if self.rows.on_sphere:
                normalize_mean(<char*>sums, center, d, is_float64)
            memcpy(center, sums, self.rows.row_bytes)
