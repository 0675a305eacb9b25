"""The `Search` interface, which finds nearest centres, and the passes over rows that use it.

A subclass overrides `load_range` to prepare the centres, and `find` to label one block of rows. It
scores the centres in its own way, and passes the scores to the functions of collectors.pxd.
Distances are squared unless a comment says otherwise.
"""

from libc.math cimport INFINITY, isfinite, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from ..core.distances cimport (
    Candidate, candidate_for, center_at, describe_centers, distance_lanes, last_doubles,
    precise_distance, settle,
)
from ..core.memory cimport address
from ..core.simd cimport HALF, ceil_div, store_d, sum_of_each, vd
from ..core.team cimport Task
from ..data.hashing cimport Slot, find_slot, fingerprint
from ..data.rows cimport BLOCK, Block, Rows, rows_per_task


cdef inline void measure_short_rows(
    const Centers* centers, const char* const* rows, const int32_t* labels, int d, bint is_float64,
    vd* lanes,
) noexcept nogil:
    cdef vd difference, center = last_doubles(centers.data, 0, d, is_float64)
    cdef int r
    for r in range(HALF):
        if labels:
            center = last_doubles(center_at(centers, labels[r]), 0, d, is_float64)
        difference = last_doubles(rows[r], 0, d, is_float64) - center
        lanes[r] = difference * difference


cdef inline void measure_block(
    const Centers* centers, const Block* block, int lead, const int32_t* labels, double* out,
    bint is_float64,
) noexcept nogil:
    cdef vd lanes[HALF]
    cdef const int32_t* own
    cdef const char* ahead = NULL
    cdef int first, r
    # Consecutive rows are read faster by the hardware's prefetcher alone.
    cdef bint streams = block.row[BLOCK] == block.row[0] + BLOCK * centers.row_bytes
    for first from 0 <= first < block.count by HALF:
        own = labels + first if labels else NULL
        if centers.d <= min(4, <int>HALF):
            measure_short_rows(
                centers, &block.row[first], own, min(<int>centers.d, 4), is_float64, lanes
            )
        elif centers.d <= HALF:
            measure_short_rows(centers, &block.row[first], own, centers.d, is_float64, lanes)
        else:
            for r in range(HALF):
                if not streams:
                    ahead = block.row[first + r + lead]
                lanes[r] = distance_lanes(
                    block.row[first + r], ahead, center_at(centers, own[r] if labels else 0),
                    centers.d, is_float64,
                )
        store_d(out + first, sum_of_each(lanes))


cdef class Search:
    """Finds each row's nearest centre by comparing with all of them. Subclasses skip most.

    It reads the centres in place, from an array that its owner may change between passes.
    """

    def __init__(self, Rows rows not None, centers):
        self.attach(rows, centers)
        self.pair_cycles = 15 + rows.row_bytes / 32.0
        self.hides_copies = False

    cdef int attach(self, Rows rows, object centers) except -1:
        self.rows = rows
        self.center_array = centers
        self.capacity = len(centers)
        self.centers = describe_centers(
            rows.centers_address(centers, self.capacity), self.capacity, rows.d, rows.is_float64
        )
        self.finite = self.hides_copies = self.obeys_triangle = True
        self.scale = 1
        self.hidden = <uint8_t*>rows.arena.zeros(self.capacity)
        self.slots = <Slot*>rows.arena.take(2 * self.capacity * sizeof(Slot))
        return 0

    cdef void* matrix_address(self, object matrix) except NULL:
        """Where an array with a value for each row and centre starts."""
        return address(matrix, "d" if self.rows.is_float64 else "f", self.rows.n * self.capacity)

    cdef int load_all(self) except -1 nogil:
        """Load all the centres again, and hide each that equals an earlier one, to save time."""
        cdef Py_ssize_t c, n_slots = 2 * self.capacity, d = self.centers.d
        cdef const char* center
        cdef Slot* slot
        cdef double key
        if not self.hides_copies:
            return self.load_range(0, self.capacity)
        memset(self.slots, 0, n_slots * sizeof(Slot))
        for c in range(self.capacity):
            center = center_at(&self.centers, c)
            key = fingerprint(center, d, self.centers.is_float64)
            if not isfinite(key):  # such keys never match, and would all probe the same slots
                self.finite = self.hidden[c] = False
                continue
            slot = find_slot(self.slots, n_slots, center, key, d, self.centers.is_float64)
            self.hidden[c] = slot.row != NULL
            if not self.hidden[c]:
                slot[0] = Slot(center, key, c)
        return self.load_range(0, self.capacity)

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        """Search the first `end` centres from now on; those before `first` have not changed."""
        self.centers.k = end
        return 0

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        """Write to `found` the labels of a block's rows, 0 for its padding, and `bounds` if asked.

        Centres before `first` may be left out.
        """
        cdef int r
        for r in range(BLOCK):
            found.label[r] = self.compare_all(block.row[r], first).label if r < block.count else 0
            found.upper[r], found.lower[r] = INFINITY, 0

    cdef NearestTwo compare_all(self, const char* row, Py_ssize_t first) noexcept nogil:
        """Compare a row with every centre from `first` on, exactly.

        Subclasses send here every row that is out of their range, so this notices all NaN and
        infinite values, and clears `finite`.
        """
        cdef Candidate loser, claim = candidate_for(&self.centers, row, first)
        cdef double second = INFINITY, check = 0
        cdef Py_ssize_t c
        if self.finite:  # otherwise an error will be raised, so do not waste time
            for c in range(first + 1, self.centers.k):
                if not self.hidden[c]:
                    loser = settle(&self.centers, row, &claim, candidate_for(&self.centers, row, c))
                    second = min(second, loser.distance)
                    check += loser.distance * 0  # becomes NaN if any distance is not finite
            if not isfinite(claim.distance + check):
                self.finite = False
        return NearestTwo(claim.label, claim.distance, second)

    cdef void measure(
        self, const Block* block, const int32_t* labels, double* out, int thread
    ) noexcept nogil:
        """Write to `out` the precise distance from each of a block's rows to its labelled centre.

        If `labels` is NULL, that is centre 0. Both arrays hold BLOCK values.
        """
        cdef Centers centers = self.centers
        # Constant arguments give each case its own compiled loop, without branches.
        if centers.is_float64 and labels:
            measure_block(&centers, block, self.rows.lead, labels, out, True)
        elif centers.is_float64:
            measure_block(&centers, block, self.rows.lead, NULL, out, True)
        elif labels:
            measure_block(&centers, block, self.rows.lead, labels, out, False)
        else:
            measure_block(&centers, block, self.rows.lead, NULL, out, False)

    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil:
        return precise_distance(
            self.rows.row(index, thread), center_at(&self.centers, label), self.centers.d,
            self.centers.is_float64,
        )

    cdef const double* distances(
        self, Py_ssize_t index, Py_ssize_t first, int thread
    ) noexcept nogil:
        """A row's distances to the centres from `first` on. Only sparse and metric searches do
        this.
        """
        return NULL

    cdef void tabulate(
        self, const Block* block, double* out, Py_ssize_t stride, bint roots, int thread
    ) noexcept nogil:
        """Write row r's distance to centre c, or its square root, to out[r * stride + c].

        The stride is the centres rounded up to LANES. This form needs `distances`.
        """
        cdef const double* distances
        cdef Py_ssize_t r, c
        for r in range(block.count):
            distances = self.distances(block.index[r], 0, thread)
            for c in range(self.centers.k):
                out[r * stride + c] = sqrt(distances[c]) if roots else distances[c]

    cdef double squared_move(self, const char* old, const char* new) noexcept nogil:
        """The square of the most that a centre's move can change the bounds that `find` gives."""
        return precise_distance(old, new, self.centers.d, self.centers.is_float64)

    cdef void note_moved(self, Py_ssize_t label) noexcept nogil:
        """Keep `distance` correct after one centre has changed. `find` still needs a new load."""

    cdef double least_distance(
        self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t end, double enough
    ) except -1 nogil:
        """A row's distance to the nearest of these centres, loaded or not; infinity for none.

        It stops at the first centre that is within `enough`.
        """
        cdef const char* row = self.rows.row(index, 0) if first < end else NULL
        cdef double least = INFINITY
        while first < end and not least <= enough:
            least = min(least, precise_distance(
                row, center_at(&self.centers, first), self.centers.d, self.centers.is_float64
            ))
            first += 1
        return least

    cdef double row_cycles(self, Py_ssize_t n_centers) noexcept nogil:
        return 8 + self.rows.read_cycles + n_centers * self.pair_cycles

    cdef int label_rows(self, int32_t* labels) except -1 nogil:
        cdef double cycles = self.row_cycles(self.centers.k)
        self.pass_labels = labels
        self.task_rows = rows_per_task(self.rows.n, cycles)
        return self.rows.team.run(
            <Task>self.label_task, <void*>self, ceil_div(self.rows.n, self.task_rows),
            self.rows.n * cycles,
        )

    cdef void label_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Found found
        cdef Py_ssize_t r, first, end = min((task + 1) * self.task_rows, self.rows.n)
        for first from task * self.task_rows <= first < end by BLOCK:
            self.rows.read(&block, first, end, thread)
            self.find(&block, 0, self.pass_leads != NULL, &found, thread)
            memcpy(self.pass_labels + first, found.label, block.count * sizeof(int32_t))
            if self.pass_leads:
                for r in range(block.count):
                    self.pass_leads[first + r] = found.lower[r] ** 2 - found.upper[r] ** 2

    cdef void measure_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Found found
        cdef double distances[BLOCK]
        cdef double totals[BLOCK]
        cdef double moments[BLOCK]
        cdef double cost
        cdef const double* weights = self.rows.weights
        cdef Py_ssize_t r, first, end = min((task + 1) * self.task_rows, self.rows.n)
        memset(found.label, 0, sizeof(found.label))
        memset(totals, 0, sizeof(totals))
        memset(moments, 0, sizeof(moments))
        for first from task * self.task_rows <= first < end by BLOCK:
            self.rows.read(&block, first, end, thread)
            if self.pass_finds:
                if self.centers.k > 1:
                    self.find(&block, 0, False, &found, thread)
                memcpy(self.pass_labels + first, found.label, block.count * sizeof(int32_t))
            else:
                memcpy(found.label, self.pass_labels + first, block.count * sizeof(int32_t))
            self.measure(&block, found.label, distances, thread)
            if self.pass_distances:
                memcpy(self.pass_distances + first, distances, block.count * sizeof(double))
            for r in range(block.count):
                cost = distances[r] * weights[first + r] if weights else distances[r]
                totals[r] += cost
                moments[r] += cost * distances[r]
        for r in range(1, BLOCK):
            totals[0] += totals[r]
            moments[0] += moments[r]
        self.pass_totals[2 * task], self.pass_totals[2 * task + 1] = totals[0], moments[0]

    def reload(self):
        """Take note that the centres have changed."""
        with nogil:
            self.load_all()

    def assign(self, labels, leads=None):
        """Write each row's nearest centre to `labels`.

        `leads` gets about how much nearer that is than the next, in some unit of squared distance.
        """
        cdef int32_t* out = <int32_t*>address(labels, "il", self.rows.n)
        self.pass_leads = <float*>address(leads, "f", self.rows.n)
        try:
            with nogil:
                self.load_all()
                self.label_rows(out)
        finally:
            self.pass_leads = NULL

    def inertia(self, labels, distances=None):
        """The weighted sum of distances to the labelled centres. `distances` gets each row's."""
        return self.measure_rows(labels, distances, False)

    def assign_and_measure(self, labels, distances=None):
        """`assign` and `inertia` in one pass."""
        self.reload()
        return self.measure_rows(labels, distances, True)

    cdef double measure_rows(self, labels, distances, bint finds) except? -1:
        cdef double total = 0
        cdef double cycles = self.row_cycles(self.centers.k) if finds else self.rows.read_cycles
        self.pass_finds = finds
        self.pass_labels = <int32_t*>address(labels, "il", self.rows.n)
        self.pass_distances = <double*>address(distances, "d", self.rows.n)
        self.task_rows = rows_per_task(self.rows.n, cycles)
        cdef Py_ssize_t task, n_tasks = ceil_div(self.rows.n, self.task_rows)
        if n_tasks > self.n_totals:
            self.pass_totals = <double*>self.rows.arena.take(2 * n_tasks * sizeof(double))
            self.n_totals = n_tasks
        with nogil:
            self.rows.team.run(<Task>self.measure_task, <void*>self, n_tasks, self.rows.n * cycles)
        self.second_moment = 0
        for task in range(n_tasks):
            total += self.pass_totals[2 * task]
            self.second_moment += self.pass_totals[2 * task + 1]
        return total
