"""One upper and one lower bound a row (Hamerly 2010). Rows whose bounds meet start from scratch.

The lower bound falls only by the drift of centres near the row's own. A far centre c is kept out
by the triangle inequality instead: |x - c| >= |own - c| - |x - own|.

Once many rows have been read again, each is kept in its quantised form, which is smaller to gather
and needs no packing. Only close calls then go back to X; if they are many, the copy is dropped.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from .assign cimport Kept, TileSearch
from .distances cimport Centers, center_at, quick_distance
from .frame cimport BYTES
from .kept cimport EXTRA_WORDS
from .lloyd cimport BoundedStrategy
from .margins cimport FAR_DISTANCE, SHRINK, WIDEN, lower_from_square
from .nearest cimport Found, Search, rows_per_task
from .rows cimport BLOCK, Block, Rows
from .simd cimport (
    LANES, bits_of, first_bits, lane_numbers, less, load, look_up, maximum, minimum, padded, pieces,
    splat, splat_i, store, store_chosen, vf,
)
from .team cimport Task

cdef enum:
    MOST_TASK_ROWS = 85 * BLOCK
    ROWS_PER_PAIR = 40  # rows for each pair of centres that make it worth measuring the pairs
    REACHES = 2  # meanings of "near", each of which gives a valid bound
    PROBES_PER_CENTER = 32  # rows looked at to learn what "near" is for each cluster

cdef double MOST_GATHERED = 0.6  # with more in doubt, reading all rows in order is quicker
cdef double MOST_RIVALS = 0.4  # for each kept row: more take longer than reading X would

cdef object empty
from numpy import empty


cdef struct Effort:
    # What one task did in the last step.
    Py_ssize_t n_reread, n_rivals


@cython.final
cdef class OneBound(BoundedStrategy):
    """Rows are kept after `keep_after` of them have been read again; never, if that is None."""

    cdef float* lower
    cdef float* near_drift[REACHES]  # by cluster: the most that a centre near it has moved
    cdef float* far_gap[REACHES]  # and at most the distance from its centre to any that is not near
    cdef float most_drift
    cdef bint local
    cdef Py_ssize_t task_rows
    cdef double keep_after  # counts down
    cdef Py_ssize_t n_tasks
    cdef Effort* efforts
    cdef TileSearch keeper  # None until rows are kept
    cdef Rows kept_rows
    cdef uint8_t* is_kept

    def __init__(self, Search search not None, labels, keep_after=None):
        self.attach(search, labels)
        self.keep_after = INFINITY if keep_after is None else keep_after
        cdef Py_ssize_t k = search.capacity
        self.lower = <float*>self.rows.arena.take(padded(self.rows.n, BLOCK) * sizeof(float))
        cdef int level
        for level in range(REACHES):
            self.near_drift[level] = <float*>self.rows.arena.zeros((k + 4 * LANES) * sizeof(float))
            self.far_gap[level] = <float*>self.rows.arena.zeros((k + 4 * LANES) * sizeof(float))
        self.local = self.rows.dense and k * k * ROWS_PER_PAIR <= self.rows.n
        self.task_rows = min(
            4 * rows_per_task(self.rows.n, search.row_cycles(k)), <Py_ssize_t>MOST_TASK_ROWS,
            padded(pieces(self.rows.n, 4 * self.rows.team.size), BLOCK),
        )
        self.n_tasks = pieces(self.rows.n, self.task_rows)
        self.efforts = <Effort*>self.rows.arena.zeros(self.n_tasks * sizeof(Effort))

    cdef int step(self) except -1 nogil:
        self.load_centers()
        if not self.fresh:
            self.survey()
            self.weigh_keeping()
        self.rows.team.run(
            <Task>self.step_task, <void*>self, self.n_tasks,
            self.rows.n * self.search.row_cycles(self.search.capacity) / 2,
        )
        if self.keeper is not None:
            self.search.finite &= self.keeper.finite
        return 0

    cdef int weigh_keeping(self) except -1 nogil:
        cdef Py_ssize_t task, n_reread = 0, n_rivals = 0
        for task in range(self.n_tasks):
            n_reread += self.efforts[task].n_reread
            n_rivals += self.efforts[task].n_rivals
        self.keep_after -= n_reread
        if self.keep_after <= 0:
            with gil:
                self.start_keeping()
        elif n_rivals > MOST_RIVALS * n_reread:
            with gil:
                self.keeper = self.kept_rows = None
        return 0 if self.keeper is None else self.keeper.load_all()

    cdef int start_keeping(self) except -1:
        cdef bint in_bytes = (
            isinstance(self.search, TileSearch)
            and (<TileSearch>self.search).next_tier(0).precision == BYTES
        )
        self.keeper = TileSearch(self.rows, self.search.center_array, 8 if in_bytes else 16)
        self.keep_after = INFINITY
        cdef Py_ssize_t size = self.keeper.tiers[<int>self.keeper.coarsest].n_words + EXTRA_WORDS
        kept = empty((self.rows.n + LANES, size), "f")  # restoring reads past a row's end
        self.kept_rows = Rows((kept,), False, None, None, 1)
        self.is_kept = <uint8_t*>self.rows.arena.zeros(self.rows.n)
        return 0

    cdef void survey(self) noexcept nogil:
        """Work out each cluster's drifts and gaps, for a typical reach and for the longest."""
        cdef Py_ssize_t i, own, other, k = self.search.capacity
        cdef const Centers* centers = &self.search.centers
        cdef float gap
        cdef float reach[REACHES]
        cdef int level
        self.most_drift = 0
        for own in range(k):
            self.most_drift = max(self.most_drift, self.drift[own])
        if not self.local:
            return
        # For now, the tables hold the probes' total reach, their longest, and their number.
        for own in range(k):
            self.far_gap[0][own] = self.far_gap[1][own] = self.near_drift[0][own] = 0
        for i in range(k * PROBES_PER_CENTER):
            other = i * self.rows.n // (k * PROBES_PER_CENTER)
            own, gap = self.labels[other], self.upper[other] + self.lower[other]
            if gap < INFINITY:
                self.far_gap[0][own] += gap
                self.far_gap[1][own] = max(self.far_gap[1][own], gap)
                self.near_drift[0][own] += 1
        for own in range(k):
            reach[0] = self.far_gap[0][own] / max(self.near_drift[0][own], 1)
            reach[1] = self.far_gap[1][own]
            for level in range(REACHES):
                self.near_drift[level][own], self.far_gap[level][own] = 0, FAR_DISTANCE
            for other in range(k):
                if other == own or self.search.hidden[other] and not self.search.hidden[own]:
                    continue
                gap = lower_from_square(
                    centers, quick_distance(centers, center_at(centers, own), other),
                    self.search.scale,
                )
                for level in range(REACHES):
                    if gap > reach[level]:
                        self.far_gap[level][own] = min(self.far_gap[level][own], gap)
                    else:
                        self.near_drift[level][own] = max(
                            self.near_drift[level][own], self.drift[other]
                        )

    cdef int list_doubtful(self, Py_ssize_t first, int size, int32_t* doubtful) noexcept nogil:
        """Loosen the bounds of these rows, and list those whose label may have changed."""
        cdef const int32_t* labels = self.labels + first
        cdef float* uppers = self.upper + first
        cdef float* lowers = self.lower + first
        cdef int level, r = 0, count = 0, k = self.search.capacity
        cdef vf upper, lower, loosened, most_drift = splat(self.most_drift)
        while r + LANES <= size:
            upper = (load(uppers + r) + look_up(self.drift, labels + r, k)) * splat(WIDEN)
            lower = load(lowers + r)
            loosened = lower - most_drift
            for level in range(REACHES if self.local else 0):
                loosened = maximum(loosened, minimum(
                    lower - look_up(self.near_drift[level], labels + r, k),
                    look_up(self.far_gap[level], labels + r, k) - upper,
                ))
            loosened *= splat(SHRINK)
            store(uppers + r, upper)
            store(lowers + r, loosened)
            count += store_chosen(
                doubtful + count, lane_numbers() + splat_i(r),
                bits_of(less(upper, loosened)) ^ first_bits(LANES),
            )
            r += LANES
        while r < size:
            doubtful[count] = r
            count += 1
            r += 1
        return count

    cdef void step_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef int32_t doubtful[MOST_TASK_ROWS + LANES]
        cdef int32_t unkept[MOST_TASK_ROWS + LANES]
        cdef Py_ssize_t first = task * self.task_rows
        cdef Py_ssize_t end = min(first + self.task_rows, self.rows.n)
        cdef int count = 0 if self.fresh else self.list_doubtful(first, end - first, doubtful)
        cdef int i, row, n_kept = 0, n_unkept = 0
        self.efforts[task] = Effort(count, 0)
        if self.fresh or self.keeper is None and count > MOST_GATHERED * (end - first):
            self.relabel_all(first, end, thread)
            return
        if self.keeper is None:
            self.relabel_rows(first, doubtful, count, NULL, thread)
            return
        cdef uint8_t* is_kept = self.is_kept + first
        for i in range(count):
            row = doubtful[i]
            doubtful[n_kept] = unkept[n_unkept] = row
            n_kept += is_kept[row]
            n_unkept += 1 - is_kept[row]
            is_kept[row] = True
        cdef Kept kept
        kept.lead, kept.ready = max(self.kept_rows.lead, <int>LANES), True
        self.efforts[task].n_rivals = self.relabel_rows(first, doubtful, n_kept, &kept, thread)
        kept.ready = False
        self.efforts[task].n_rivals += self.relabel_rows(first, unkept, n_unkept, &kept, thread)

    cdef void relabel_all(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef Found found
        cdef Py_ssize_t row
        for row from first <= row < end by BLOCK:
            self.rows.read(&block, row, end, thread)
            self.search.find(&block, 0, True, &found, thread)
            memcpy(self.labels + row, found.label, block.count * sizeof(int32_t))
            memcpy(self.upper + row, found.upper, sizeof(found.upper))
            memcpy(self.lower + row, found.lower, sizeof(found.lower))

    cdef Py_ssize_t relabel_rows(
        self, Py_ssize_t first, const int32_t* listed, int count, Kept* kept, int thread
    ) noexcept nogil:
        """Returns the rivals that kept rows left."""
        cdef Block block
        cdef Found found
        cdef int32_t* labels = self.labels
        cdef float* upper = self.upper
        cdef float* lower = self.lower
        cdef Py_ssize_t row, n_rivals = 0
        cdef int i, r
        for i from 0 <= i < count by BLOCK:
            if kept:
                self.kept_rows.gather(&kept.block, first, listed, i, count, 0)
            if kept and kept.ready:
                block.count = kept.block.count
                memcpy(block.index, kept.block.index, sizeof(block.index))
            else:
                self.rows.gather(&block, first, listed, i, count, thread)
            if kept:
                n_rivals += self.keeper.find_with(&block, 0, True, &found, NULL, kept, thread)
            else:
                self.search.find(&block, 0, True, &found, thread)
            for r in range(block.count):
                row = block.index[r]
                upper[row], lower[row] = found.upper[r], found.lower[r]
                labels[row] = found.label[r]
        return n_rivals
