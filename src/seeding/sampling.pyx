"""Drawing rows in proportion to their mass, by binary search in float64 cumulative sums."""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..core.memory cimport Arena, address
from ..core.rng cimport next_bits, uniform
from ..core.simd cimport HALF, ceil_div, load_d, prefetch, splat_d, store_d, sum_of_each, vd
from ..core.team cimport RangeTask, Team

cdef enum:
    MAX_LOCATED_ROWS = 64  # searched for together: more overlap more cache misses, on more stack


cdef inline double mass_of(
    const double* values, const double* weights, Py_ssize_t i
) noexcept nogil:
    return (values[i] if values else 1.0) * (weights[i] if weights else 1.0)


cdef inline double mass_before(Masses masses, Py_ssize_t span) noexcept nogil:
    return masses.sections[span >> SECTION_BITS] + masses.within[span]


@cython.final
cdef class Masses:
    """Finds the row at a given share of the total mass. A row without mass is never found."""

    cdef int allocate(self, Arena arena, Team team, Py_ssize_t n) except -1:
        self.n, self.n_spans, self.team = n, ceil_div(n, SPAN_ROWS), team
        self.spans = <double*>arena.take(self.n_spans * sizeof(double))
        self.within = <double*>arena.take(self.n_spans * sizeof(double))
        self.sections = <double*>arena.take(((self.n_spans >> SECTION_BITS) + 1) * sizeof(double))
        return 0

    cdef void sum_spans(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Add up the spans again for these rows, which are whole spans or end with the last row."""
        cdef const double* values = self.values
        cdef const double* weights = self.weights
        cdef vd totals[HALF]
        cdef vd mass
        cdef double rest
        cdef Py_ssize_t i, span
        while first + HALF * SPAN_ROWS <= end:
            for span in range(HALF):
                totals[span] = splat_d(0)
                for i from 0 <= i < SPAN_ROWS by HALF:
                    mass = load_d(values + first + span * SPAN_ROWS + i) if values else splat_d(1)
                    if weights:
                        mass *= load_d(weights + first + span * SPAN_ROWS + i)
                    totals[span] += mass
            store_d(self.spans + first // SPAN_ROWS, sum_of_each(totals))
            first += HALF * SPAN_ROWS
        while first < end:
            rest = 0
            for i in range(first, min(first + SPAN_ROWS, end)):
                rest += mass_of(values, weights, i)
            self.spans[first // SPAN_ROWS] = rest
            first += SPAN_ROWS

    cdef int accumulate(self) except -1 nogil:
        cdef Py_ssize_t section
        self.team.run_ranges(
            <RangeTask>self.section_task, <void*>self, self.n_spans, 1 << SECTION_BITS,
            4.0 * self.n_spans,
        )
        self.total = 0
        for section in range(ceil_div(self.n_spans, 1 << SECTION_BITS)):
            self.sections[section], self.total = self.total, self.total + self.sections[section]
        return 0

    cdef void section_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef Py_ssize_t span
        cdef double total = 0
        cdef const double* spans = self.spans
        cdef double* within = self.within
        for span in range(first, end):
            within[span] = total
            total += spans[span]
        self.sections[first >> SECTION_BITS] = total

    cdef void locate(self, const double* shares, int count, Py_ssize_t* out) noexcept nogil:
        """Write to `out` the row at each of up to MAX_LOCATED_ROWS shares in [0, 1).

        The binary searches advance in step, so that their cache misses overlap.
        """
        cdef double targets[MAX_LOCATED_ROWS]
        cdef const double* values = self.values
        cdef const double* weights = self.weights
        cdef Py_ssize_t half, first, i, last, size = self.n_spans
        cdef double running, target
        cdef int draw
        for draw in range(count):
            target = shares[draw] * self.total
            targets[draw] = target if target < self.total else 0  # a subnormal total rounds up
            out[draw] = 0
        while size > 1:
            half = size // 2
            for draw in range(count):
                out[draw] += half * (mass_before(self, out[draw] + half) <= targets[draw])
            size -= half
        if values:
            for draw in range(count):
                prefetch(values + out[draw] * SPAN_ROWS)
                prefetch(values + out[draw] * SPAN_ROWS + SPAN_ROWS // 2)
        for draw in range(count):
            target = targets[draw] - mass_before(self, out[draw])
            first = out[draw] * SPAN_ROWS
            last = min(first + SPAN_ROWS, self.n) - 1
            running = 0
            for i in range(out[draw] * SPAN_ROWS, last):
                running += mass_of(values, weights, i)
                first += running <= target
            while mass_of(values, weights, first) == 0:  # rounding led past the span's last mass
                first -= 1
            out[draw] = first


def draw(masses, uint64_t seed, indices):
    """Fill `indices` with independent draws in proportion to `masses`, whose sum is positive."""
    cdef Arena arena = Arena()
    cdef Masses sampler = Masses()
    cdef Py_ssize_t first, n = len(masses), count = len(indices)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(indices, "lq", count)
    cdef uint64_t state = next_bits(&seed)
    cdef double shares[MAX_LOCATED_ROWS]
    cdef int i
    sampler.allocate(arena, Team(1, arena), n)
    sampler.values = <const double*>address(masses, "d", n)
    with nogil:
        sampler.sum_spans(0, n)
        sampler.accumulate()
    if not sampler.total > 0:
        raise ValueError("the masses must have a positive sum")
    with nogil:
        for first from 0 <= first < count by MAX_LOCATED_ROWS:
            for i in range(MAX_LOCATED_ROWS):
                shares[i] = uniform(&state)
            sampler.locate(shares, min(count - first, <Py_ssize_t>MAX_LOCATED_ROWS), out + first)


def thin(rates, uint64_t seed, indices):
    """Keep each row independently, with chance 1 - exp(-rate).

    Writes the rows kept to `indices`, which has room for all, and returns their number. They are
    the rows that a Poisson process hits, so only each hit needs a random number.
    """
    cdef Py_ssize_t i, n = len(rates), count = 0
    cdef const double* rate = <const double*>address(rates, "d", n)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(indices, "lq", n)
    cdef uint64_t state = next_bits(&seed)
    cdef double gap = -log(1 - uniform(&state))
    with nogil:
        for i in range(n):
            gap -= rate[i]
            if gap < 0:
                out[count] = i
                count += 1
                gap = -log(1 - uniform(&state))
    return count


def deal(uint64_t k, uint64_t seed, labels):
    """Fill `labels` with independent draws from 0 to k - 1, uniform to within k / 2^32."""
    cdef Py_ssize_t i, n = len(labels)
    cdef int32_t* out = <int32_t*>address(labels, "il", n)
    cdef uint64_t bits, state = next_bits(&seed)
    with nogil:
        for i in range(n // 2):
            bits = next_bits(&state)
            out[2 * i], out[2 * i + 1] = <uint32_t>bits * k >> 32, (bits >> 32) * k >> 32
        if n % 2:
            out[n - 1] = (next_bits(&state) >> 32) * k >> 32
