"""For trimming: which rows lie so near the cut-off that they must be measured again.

Each row keeps bounds on its distance to its nearest centre, which loosen as the centres move. The
cut-off moves no farther than any centre does, so most rows are surely on one side of it.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, center_at
from ..core.memory cimport address
from ..core.simd cimport (
    LANES, bits_of, ceil_div, choose, equal_i, first_bits, lane_numbers, less, load,
    load_i, look_up, lowest_bit, splat, splat_i, store, store_chosen, store_i, vf, vi, vm,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search
from ..tiles.error_bounds cimport SHRINK, WIDEN, lower_from_square, upper_from_square

cdef enum:
    RUN_ROWS = 64 * BLOCK

SPARE_ROWS = BLOCK


cdef struct Run:
    Py_ssize_t n_listed
    double weight_beyond


@cython.final
cdef class Borderline:
    """Writes to `members`, `listed` and `costs`.

    Each has a value for every row, and SPARE_ROWS more. `members` must start as zeros.
    """

    cdef Search search
    cdef Rows rows
    cdef object arrays
    cdef int32_t* members
    cdef int32_t* listed
    cdef double* costs
    cdef const int32_t* labels
    cdef int32_t* old_labels
    cdef float* lower
    cdef float* upper
    cdef float* drift
    cdef char* old_centers
    cdef Run* runs
    cdef float max_drift, inner, outer  # the new cut-off lies between the last two

    def __init__(self, Search search not None, members, listed, costs):
        if search.rows.n > INT32_MAX:
            raise ValueError(f"X has {search.rows.n:,} rows, but trim takes {INT32_MAX:,}")
        self.search, self.rows, self.arrays = search, search.rows, (members, listed, costs)
        arena, size, k = self.rows.arena, self.rows.n + BLOCK, search.capacity
        self.members = <int32_t*>address(members, "il", size)
        self.listed = <int32_t*>address(listed, "il", size)
        self.costs = <double*>address(costs, "d", size)
        self.old_labels = <int32_t*>arena.zeros(size * sizeof(int32_t))
        self.lower, self.upper = <float*>arena.zeros(size * 4), <float*>arena.zeros(size * 4)
        self.drift = <float*>arena.zeros((k + 4 * LANES) * sizeof(float))
        self.old_centers = <char*>arena.zeros(k * self.rows.row_bytes)
        self.runs = <Run*>arena.take(ceil_div(size, RUN_ROWS) * sizeof(Run))

    def sort_out(self, labels, double cutoff):
        """`labels` are the nearest centres, and `cutoff` is the last one, or infinity at first.

        A row that is surely beyond the new cut-off gets -1 in `members`, and any other its label.
        Those in doubt are `listed`, with their `costs`. Returns their number, and the weight that
        is surely beyond.
        """
        cdef const Centers* centers = &self.search.centers
        cdef Py_ssize_t c, run, first, count = 0, size = self.rows.row_bytes
        cdef Py_ssize_t n_runs = ceil_div(self.rows.n, RUN_ROWS)
        cdef double move, beyond = 0, scale = self.search.scale
        self.labels, self.max_drift = <const int32_t*>address(labels, "il", self.rows.n), 0
        with nogil:
            for c in range(self.search.capacity):
                move = self.search.squared_move(center_at(centers, c), self.old_centers + c * size)
                self.drift[c] = upper_from_square(centers, move, scale)
                self.max_drift = max(self.max_drift, self.drift[c])
            memcpy(self.old_centers, centers.data, self.search.capacity * size)
            self.inner = (lower_from_square(centers, cutoff, scale) - self.max_drift) * SHRINK
            self.outer = (upper_from_square(centers, cutoff, scale) + self.max_drift) * WIDEN
            if cutoff == INFINITY:
                self.inner = -1
            self.rows.team.run(
                <Task>self.task, <void*>self, n_runs, self.rows.n * (2 + self.rows.read_cycles / 8)
            )
            for run in range(n_runs):
                first, beyond = run * RUN_ROWS, beyond + self.runs[run].weight_beyond
                for c in range(first, first + self.runs[run].n_listed):
                    self.listed[count], self.costs[count] = self.listed[c], self.costs[c]
                    count += 1
        return count, beyond

    cdef void task(self, Py_ssize_t run, int thread) noexcept nogil:
        cdef Py_ssize_t i, r, row, first = run * RUN_ROWS, end = min(first + RUN_ROWS, self.rows.n)
        cdef int32_t doubtful[RUN_ROWS + LANES]
        cdef int32_t own[BLOCK]
        cdef double costs[BLOCK]
        cdef int count = 0, k = self.search.capacity
        cdef double beyond = 0, scale = self.search.scale
        cdef unsigned is_beyond, is_within
        cdef vf drift, lower, upper
        cdef vi labels
        cdef vm is_same
        cdef Block block
        memcpy(self.members + first, self.labels + first, (end - first) * sizeof(int32_t))
        for i from first <= i < end by LANES:
            labels = load_i(self.members + i)
            drift = look_up(self.drift, self.members + i, k)
            is_same = equal_i(labels, load_i(self.old_labels + i))
            drift = choose(is_same, drift, splat(self.max_drift))
            lower = (load(self.lower + i) - drift) * splat(SHRINK)
            upper = (load(self.upper + i) + drift) * splat(WIDEN)
            store(self.lower + i, lower)
            store(self.upper + i, upper)
            store_i(self.old_labels + i, labels)
            is_beyond = bits_of(less(splat(self.outer), lower)) & first_bits(end - i)
            is_within = bits_of(less(upper, splat(self.inner)))
            count += store_chosen(
                doubtful + count, lane_numbers() + splat_i(i - first),
                ~(is_beyond | is_within) & first_bits(end - i),
            )
            while is_beyond:
                row, is_beyond = i + lowest_bit(is_beyond), is_beyond & (is_beyond - 1)
                self.members[row] = -1
                beyond += self.rows.weights[row] if self.rows.weights else 1
        for i from 0 <= i < count by BLOCK:
            self.rows.gather(&block, first, doubtful, i, count, thread)
            for r in range(BLOCK):
                own[r] = self.labels[block.index[r]]
            self.search.measure(&block, own, costs, thread)
            for r in range(block.count):
                row = self.listed[first + i + r] = block.index[r]
                self.costs[first + i + r] = costs[r]
                self.lower[row] = lower_from_square(&self.search.centers, costs[r], scale)
                self.upper[row] = upper_from_square(&self.search.centers, costs[r], scale)
        self.runs[run] = Run(count, beyond)
