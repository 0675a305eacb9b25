"""k-means++ (Arthur and Vassilvitskii 2007) by rejection sampling, without a pass for each centre.

D^2, a row's squared distance to its nearest centre, only falls as centres are added, so stale
values bound it from above. A row is proposed in proportion to its mass, weight x stale D^2, with a
uniform threshold under its stale D^2. It is accepted if its true D^2 lies above the threshold. So
accepted rows follow weight x D^2 exactly, however stale the bounds. Refreshing the bounds only
saves rejections. See docs/internals/seeding.md.
"""

cimport cython
from libc.math cimport isfinite, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from ..core.distances cimport center_at
from ..core.memory cimport address
from ..core.rng cimport next_bits, uniform
from ..core.simd cimport LANES, ceil_div, round_up
from ..core.team cimport RangeTask
from ..core.tuning cimport (
    MAX_BATCH_CENTERS, MAX_STALE_SHARE, MIN_BATCH_CENTERS, PROBED_BLOCKS, PROPOSAL_CYCLES,
    REFRESH_HORIZON, REMEMBERED_ACCEPTANCES,
)
from ..data.rows cimport BLOCK, Block, rows_per_task
from ..search.nearest cimport Found, Search
from ..tiles.microkernels cimport TILE_PANELS
from .sampling cimport SPAN_ROWS, Masses

cdef enum:
    MAX_PROPOSALS = 256 * BLOCK  # in one batch: more use the threads better, but take memory


@cython.final
cdef class Sampler:
    """Chooses rows as centres. Writes them to the search's array, and their numbers to `indices`.

    The first `n_given` centres are there already. Batch sizes and refreshes decide which random
    numbers go where, so they may depend on the data's values and shape, but never on threads or
    storage.
    """

    def __init__(self, Search search not None, indices, uint64_t seed, Py_ssize_t n_given=0):
        self.search, self.rows, self.k = search, search.rows, search.capacity
        self.index_array, self.chosen = indices, n_given
        self.indices = <Py_ssize_t*>address(indices, "lq", self.k)
        self.state = next_bits(&seed)
        cdef Py_ssize_t n = self.rows.n, d = self.rows.given_d
        self.stale = <double*>self.rows.arena.take(round_up(n, BLOCK) * sizeof(double))
        self.seen = <int32_t*>self.rows.arena.zeros(ceil_div(n, BLOCK) * sizeof(int32_t))
        self.masses = Masses()
        self.masses.allocate(self.rows.arena, self.rows.team, n)
        self.masses.weights = self.rows.weights
        self.max_proposals = min(round_up(n, BLOCK), <Py_ssize_t>MAX_PROPOSALS)
        self.proposals = <Proposal*>self.rows.arena.take(self.max_proposals * sizeof(Proposal))
        self.row_cycles = 12 + d * (1 if self.rows.is_float64 else 0.5)
        self.pair_cycles = (3 + min(d, 8 + d / 4.0)) / 32

    def propose_from(self, envelopes, Py_ssize_t first_row):
        """Take the rows from `first_row` on as the proposals, each once and in order.

        They were drawn independently from a larger set, in proportion to weight x `envelopes`,
        which are their D^2 to the given centres. Draws then have exactly the distribution that they
        would have on the larger set.
        """
        self.envelopes = <const double*>address(envelopes, "d", self.rows.n)
        self.envelope_array, self.next_row = envelopes, first_row

    def draw_until(self, Py_ssize_t count):
        """Run plain k-means++ until there are `count` centres.

        Returns the number of centres, which is smaller if the rows run out.
        """
        cdef Proposal drawn
        with nogil:
            self.start()
            while self.chosen < min(count, self.k) and self.draw(1, 1, &drawn):
                self.choose(drawn.index)
        return self.chosen

    def draw_many(self, indices):
        """Fill `indices` with independent draws, and choose none. False if every D^2 is zero."""
        cdef Py_ssize_t i, done = 0, count = len(indices)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(indices, "lq", count)
        with nogil:
            self.start()
            # A small first batch shows how stale the bounds are, before a large one is made.
            while done < count and self.propose(
                count - done if done else count // 8, self.k - self.chosen, False
            ):
                for i in range(min(self.n_proposals, count - done)):
                    out[done] = self.proposals[i].index
                    done += 1
            self.n_proposals = 0
        return done == count

    def choose_all(self, indices):
        """Make these rows the next centres."""
        cdef Py_ssize_t i, count = len(indices)
        cdef const Py_ssize_t* rows = <const Py_ssize_t*>address(indices, "lq", count)
        if self.chosen + count > self.k:
            raise ValueError("no room for these centres")
        for i in range(count):
            self.choose(rows[i])

    cdef int start(self) except -1 nogil:
        """Choose the first centre, and make the pass that also finds NaN and infinity."""
        if self.n_refreshes:
            return 0
        cdef double share = uniform(&self.state)
        cdef Py_ssize_t index = min(<Py_ssize_t>(share * self.rows.n), self.rows.n - 1)
        if not self.chosen:
            if self.rows.weights:
                self.masses.sum_spans(0, self.rows.n)
                self.masses.accumulate()
                self.masses.locate(&share, 1, &index)
            self.choose(index)
        self.masses.values = self.stale
        self.refresh()
        if not isfinite(self.masses.total):
            self.search.finite = False
            self.masses.total = 0
        return 0

    cdef void choose(self, Py_ssize_t index) noexcept nogil:
        self.rows.convert(&index, 1, <char*>center_at(&self.search.centers, self.chosen))
        self.indices[self.chosen] = index
        self.chosen += 1

    cdef int load_chosen(self) except -1 nogil:
        if self.loaded < self.chosen:
            self.search.load_range(self.loaded, self.chosen)
            self.loaded = self.chosen
        return 0

    cdef void current_distances(
        self, const Block* block, Py_ssize_t seen, const double* stale, double* out, int thread
    ) noexcept nogil:
        """Write the D^2 of a block's rows to `out`.

        `stale` holds BLOCK values of D^2 for the first `seen` centres. If `seen` is 0, it is not
        read.
        """
        cdef Found found
        cdef int r
        if seen == self.loaded:
            memcpy(out, stale, BLOCK * sizeof(double))
            return
        if seen + 1 == self.loaded:
            for r in range(BLOCK):
                found.label[r] = seen
        else:
            self.search.find(block, seen, False, &found, thread)
        self.search.measure(block, found.label, out, thread)
        if seen:
            for r in range(block.count):
                out[r] = min(out[r], stale[r])

    cdef double block_mass(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t span, first = block * (BLOCK // SPAN_ROWS)
        cdef double mass = 0
        for span in range(first, min(first + BLOCK // SPAN_ROWS, self.masses.n_spans)):
            mass += self.masses.spans[span]
        return mass

    cdef double refresh_cycles(self) noexcept nogil:
        """Estimate the cost of a refresh, from evenly spaced blocks."""
        cdef Py_ssize_t probe, block, n_blocks = ceil_div(self.rows.n, BLOCK)
        cdef Py_ssize_t n_probes = min(n_blocks, <Py_ssize_t>PROBED_BLOCKS)
        cdef double cycles = 0
        for probe in range(n_probes):
            block = probe * n_blocks // n_probes
            cycles += 0.5
            if self.block_mass(block) > self.negligible:
                cycles += self.row_cycles + (self.chosen - self.seen[block]) * self.pair_cycles
        return cycles * self.rows.n / n_probes

    cdef int refresh(self) except -1 nogil:
        """Bring the stale D^2 up to date, except in blocks of negligible mass."""
        self.load_chosen()
        cdef double cycles = self.search.row_cycles(self.chosen - 1)
        self.rows.team.run_ranges(
            <RangeTask>self.refresh_task, <void*>self, self.rows.n,
            rows_per_task(self.rows.n, cycles), self.rows.n * cycles,
        )
        self.masses.accumulate()
        self.proposed = self.expected = 1
        self.waste, self.refreshed_centers = 0, self.chosen
        self.n_refreshes += 1
        return 0

    cdef void refresh_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef double distances[BLOCK]
        cdef Py_ssize_t first, number, first_changed = end
        for first from start <= first < end by BLOCK:
            number = first // BLOCK
            if self.seen[number] and self.block_mass(number) <= self.negligible:
                continue
            self.rows.read(&block, first, end, thread)
            if self.loaded > 1:
                self.current_distances(
                    &block, self.seen[number], self.stale + first, distances, thread
                )
                memcpy(self.stale + first, distances, sizeof(distances))
            else:
                self.search.measure(&block, NULL, self.stale + first, thread)
            self.seen[number] = self.loaded
            first_changed = min(first_changed, first)
        self.masses.sum_spans(first_changed, end)

    cdef int propose(self, double wanted, double ahead, bint stratified) except -1 nogil:
        """Replace the proposals with a batch of accepted ones, about `wanted` if all goes well.

        `ahead` is how many draws a refresh now would serve. Stratified batches are spread evenly
        through the mass, and so are not independent. Returns 0 once every D^2 is zero.
        """
        self.n_proposals = self.next_proposal = 0
        cdef double rate = min(self.expected / self.proposed, 1.0)
        cdef double cycles = PROPOSAL_CYCLES + self.row_cycles + self.chosen * self.pair_cycles
        self.negligible = MAX_STALE_SHARE * rate * self.masses.total / ceil_div(self.rows.n, BLOCK)
        # A refresh saves rejections, and saves comparing each proposal with the centres so far. It
        # counts at half its cost, because it runs on more threads than a batch does.
        cdef double saving = ahead * (self.chosen - self.refreshed_centers) * self.pair_cycles
        if rate < 0.5 or ahead > self.rows.n / 4.0:
            saving += self.waste + ahead * (1 / rate - 1) * cycles
        else:
            saving = 0
        if self.masses.total > 0 and saving and saving > self.refresh_cycles() / 2:
            self.refresh()
            rate = 1
        if self.masses.total == 0:
            return 0
        self.waste += self.test_batch(wanted / rate, stratified, False) * cycles
        return 1

    cdef int propose_in_order(self, double wanted) except -1 nogil:
        """Like `propose`, but from the rows of `propose_from`. Returns 0 after the last one."""
        self.n_proposals = self.next_proposal = 0
        if self.next_row == self.rows.n:
            return 0
        self.test_batch(wanted / min(self.expected / self.proposed, 1.0), False, True)
        return 1

    cdef double test_batch(self, double wanted, bint stratified, bint in_order) except -1 nogil:
        """Test about `wanted` proposals, and keep those accepted. Returns expected rejections."""
        self.load_chosen()
        cdef Py_ssize_t i, count = <Py_ssize_t>min(wanted + 2, <double>self.max_proposals)
        if count > BLOCK // 2:
            count = round_up(count, BLOCK)
        if in_order:
            count = min(count, self.rows.n - self.next_row)
        cdef Proposal* proposals = self.proposals
        for i in range(count):
            proposals[i].index = self.next_row + i if in_order else -1
            proposals[i].distance = uniform(&self.state)
            proposals[i].threshold = uniform(&self.state)
            if stratified:
                proposals[i].distance = (i + proposals[i].distance) / count
        self.n_proposals = count
        self.next_row += count * in_order
        cdef bint is_few = count < BLOCK * self.rows.team.size  # then a task is a single tile
        self.rows.team.run_ranges(
            <RangeTask>self.proposal_task, <void*>self, count,
            TILE_PANELS * LANES if is_few else BLOCK,
            count * (PROPOSAL_CYCLES + self.search.row_cycles(self.chosen)),
        )

        cdef double expected = 0, remembered = min(1.0, REMEMBERED_ACCEPTANCES / self.expected)
        cdef Py_ssize_t accepted = 0
        for i in range(count):
            expected += proposals[i].acceptance
            proposals[accepted] = proposals[i]
            accepted += proposals[i].distance > proposals[i].threshold
        self.n_proposals, self.batch_centers = accepted, self.chosen
        self.expected = self.expected * remembered + expected
        self.proposed = self.proposed * remembered + count
        return max(count - expected, 0.0)

    cdef void proposal_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Proposal* proposals = self.proposals + first
        cdef Block block
        cdef double values[BLOCK]
        cdef double stale[BLOCK]
        cdef Py_ssize_t seen = self.loaded
        cdef int r
        block.count = end - first
        cdef bint in_order = proposals.index >= 0
        for r in range(block.count):
            values[r], block.index[r] = proposals[r].distance, proposals[r].index
        if not in_order:
            self.masses.locate(values, block.count, block.index)
        self.rows.fetch(&block, thread)
        for r in range(BLOCK):
            stale[r] = self.stale[block.index[r]]
            seen = min(seen, self.seen[<size_t>block.index[r] // BLOCK])
        self.current_distances(&block, seen, stale, values, thread)
        for r in range(block.count):
            if in_order:
                stale[r] = self.envelopes[block.index[r]]
            proposals[r] = Proposal(
                block.index[r], values[r], proposals[r].threshold * stale[r], values[r] / stale[r]
            )

    cdef int draw(self, int per_center, Py_ssize_t at_least, Proposal* out) except -1 nogil:
        """Draw a row in proportion to weight x D^2. Returns 0 if that is zero everywhere.

        The caller makes `per_center` draws for each centre, and `at_least` before the next one.
        Proposals are independent and are used in order, each tested against all the centres at
        its turn, so it does not matter that they were made in advance.
        """
        cdef Proposal* proposal
        cdef double left, batch
        while True:
            while self.next_proposal < self.n_proposals:
                proposal = self.proposals + self.next_proposal
                self.next_proposal += 1
                proposal.distance = min(proposal.distance, self.search.least_distance(
                    proposal.index, self.batch_centers, self.chosen, proposal.threshold
                ))
                if proposal.distance > proposal.threshold:
                    out[0] = proposal[0]
                    return 1
            left = self.k - self.chosen
            batch = max(MIN_BATCH_CENTERS, min(self.chosen / 16.0, MAX_BATCH_CENTERS))
            batch = min(left, batch / sqrt(per_center), <double>self.chosen) * per_center
            batch = max(batch, <double>at_least)
            if self.envelopes:
                if not self.propose_in_order(batch):
                    return 0
            elif not self.propose(
                batch, min(left, REFRESH_HORIZON * self.chosen) * per_center, False
            ):
                return 0
