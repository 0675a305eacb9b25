"""How every kernel reads X: in blocks of rows, as floats or doubles, whatever the storage."""

from libc.stdint cimport int32_t

from ..core.memory cimport Arena, address
from ..core.real cimport Real
from ..core.simd cimport HALF, prefetch, prefetch_ragged, round_up, vf
from ..core.team cimport RangeTask, Team
from ..core.tuning cimport MAX_ROW_PREFETCH_BYTES, PREFETCH_LEAD_BYTES, TASK_CYCLES
from .normalize cimport normalize_rows
from .storage cimport StridedMatrix, copy_rows, describe_stored


cdef inline void normalize_by_width(
    const char* const* rows, int count, Py_ssize_t d, bint is_float64, bint padded, char* out
) noexcept nogil:
    """Clamping d tells the compiler its range, so that each call gets a specialised loop."""
    if d <= 4:
        normalize_rows(rows, count, min(max(d, 1), 4), is_float64, padded, out)
    elif d <= HALF:
        normalize_rows(rows, count, min(max(d, 1), <Py_ssize_t>HALF), is_float64, padded, out)
    elif d <= 2 * HALF:
        normalize_rows(rows, count, min(max(d, HALF + 1), 2 * HALF), is_float64, padded, out)
    else:
        normalize_rows(rows, count, d, is_float64, padded, out)


cdef void standardise(
    Real* values, int count, Py_ssize_t d, const double* origins, const double* factors
) noexcept nogil:
    cdef Py_ssize_t j, r
    if d < HALF:  # short rows would leave the inner loop nothing to vectorise or unroll
        for j in range(d):
            for r in range(count):
                values[r * d + j] = <Real>((values[r * d + j] - origins[j]) * factors[j])
        return
    for r in range(count):
        for j in range(d):
            values[r * d + j] = <Real>((values[r * d + j] - origins[j]) * factors[j])


cdef struct Copy:
    void* rows
    const Py_ssize_t* index
    char* out


cdef void copy_task(const Copy* job, Py_ssize_t start, Py_ssize_t end, int _thread) noexcept nogil:
    cdef Py_ssize_t first
    for first from start <= first < end by BLOCK:
        (<Rows>job.rows).convert(
            job.index + first, min(end - first, <Py_ssize_t>BLOCK),
            job.out + first * (<Rows>job.rows).row_bytes,
        )


cdef class Rows:
    """The rows of one call, with their weights, its threads and its scratch memory.

    `arrays` are aligned matrices that stand side by side: one, or a table's columns. `selection`
    lists the rows to use, which may change between passes; `weights` follow it. Another storage
    needs only its own `copy_stored`. What a thread has read stays valid until it reads again.
    With `normalize`, each row is scaled to length 1 on the way. `scaling` is a 2 x d array that
    standardises the columns instead: their origins, and then their factors.
    """

    def __init__(
        self, tuple arrays not None, bint is_float64, weights, selection, int n_threads,
        bint normalize=False, scaling=None,
    ):
        self.arena = Arena()
        self.n_matrices = len(arrays)
        self.matrices = <StridedMatrix*>self.arena.take(self.n_matrices * sizeof(StridedMatrix))
        cdef Py_ssize_t i
        for i in range(self.n_matrices):
            describe_stored(arrays[i], is_float64, self.matrices + i)
            self.d += self.matrices[i].d
        self.n = self.matrices.n
        self.owners = arrays, scaling
        self.dense = True
        if scaling is not None:
            self.origins = <const double*>address(scaling, "d", 2 * self.d)
            self.factors = self.origins + self.d
        elif self.n_matrices == 1 and is_float64:
            self.contiguous = self.matrices.code == b"d" and self.matrices.column_stride == 8
        elif self.n_matrices == 1:
            self.contiguous = self.matrices.code == b"f" and self.matrices.column_stride == 4
        self.prepare(is_float64, weights, selection, n_threads, normalize)

    cdef int prepare(
        self, bint is_float64, weights, selection, int n_threads, bint normalize
    ) except -1:
        """Finish a constructor, once it has set `n`, `d` and the storage."""
        if selection is not None:
            self.n = len(selection)
            self.selection = <const Py_ssize_t*>address(selection, "lq", self.n)
        self.weights = <const double*>address(weights, "d", self.n)
        self.owners = self.owners, weights, selection
        self.is_float64, self.normalize, self.given_d = is_float64, normalize, self.d
        self.on_sphere = normalize
        self.row_bytes = self.d * (8 if is_float64 else 4)
        self.read_cycles = 3 + self.row_bytes / 12.0
        self.lead = min(1 + PREFETCH_LEAD_BYTES // self.row_bytes, <Py_ssize_t>BLOCK)
        if normalize and self.contiguous:
            # A whole block is read when it is normalised, so kernels must prefetch the next one.
            self.lead = BLOCK
        self.team = Team(n_threads, self.arena)
        if normalize or not self.contiguous:
            self.thread_bytes = (BLOCK if self.dense else 1) * round_up(self.row_bytes, 64)
            self.scratch = <char*>self.arena.take(self.team.size * self.thread_bytes)
        return 0

    def copy(self, indices, out):
        """Write the rows at `indices` to `out`, which has the dtype that rows are read in."""
        cdef Py_ssize_t n = len(indices)
        cdef Py_ssize_t size = round_up(<Py_ssize_t>(TASK_CYCLES / self.read_cycles) + 1, BLOCK)
        cdef Copy job
        job.rows, job.index = <void*>self, <const Py_ssize_t*>address(indices, "lq", n)
        job.out = <char*>self.centers_address(out, n)
        with nogil:
            self.team.run_ranges(<RangeTask>copy_task, &job, n, size, n * self.read_cycles)

    cdef void* centers_address(self, object centers, Py_ssize_t k) except NULL:
        """Where an array of k centres starts. It must have the dtype that rows are read in."""
        return address(centers, "d" if self.is_float64 else "f", k * self.d)

    cdef void convert(self, const Py_ssize_t* index, int count, char* out) noexcept nogil:
        """Write up to BLOCK rows, one after another, to `out`."""
        cdef const char* rows[BLOCK]
        cdef int r
        self.copy_stored(index, count, out)
        if self.factors and self.is_float64:
            standardise(<double*>out, count, self.d, self.origins, self.factors)
        elif self.factors:
            standardise(<float*>out, count, self.d, self.origins, self.factors)
        if self.normalize and self.dense:
            for r in range(count):
                rows[r] = out + r * self.row_bytes
            self.normalize_block(rows, count, False, out)

    cdef void normalize_block(
        self, const char* const* rows, int count, bint padded, char* out
    ) noexcept nogil:
        if self.is_float64:
            normalize_by_width(rows, count, self.d, True, padded, out)
        else:
            normalize_by_width(rows, count, self.d, False, padded, out)

    cdef void copy_stored(self, const Py_ssize_t* index, int count, char* out) noexcept nogil:
        """Like `convert`, but without normalising."""
        cdef Py_ssize_t stored[BLOCK]
        cdef Py_ssize_t i
        if self.selection:
            for i in range(count):
                stored[i] = self.selection[index[i]]
            index = stored
        for i in range(self.n_matrices):
            copy_rows(self.matrices + i, index, count, self.is_float64, out, self.d)
            out += self.matrices[i].d * (8 if self.is_float64 else 4)

    cdef void point(self, Block* block, Py_ssize_t step, int thread) noexcept nogil:
        """Fill in block.row from block.index. The rows `step` further on will be read next."""
        cdef Py_ssize_t r, stride, last = block.count - 1
        cdef const Py_ssize_t* selection = self.selection
        cdef const char* data
        if self.contiguous:
            data, stride = self.matrices.data, self.matrices.row_stride
            if selection:
                for r in range(BLOCK):
                    block.row[r] = data + selection[block.index[r]] * stride
                    block.row[BLOCK + r] = data + selection[block.index[r] + step] * stride
            else:
                for r in range(BLOCK):
                    block.row[r] = data + block.index[r] * stride
                    block.row[BLOCK + r] = block.row[r] + step * stride
            if self.normalize:
                stride = round_up(self.row_bytes, sizeof(vf))
                data = self.scratch + thread * self.thread_bytes
                self.normalize_block(block.row, block.count, True, <char*>data)
                for r in range(BLOCK):
                    block.row[r] = data + min(r, last) * stride
        elif self.dense:
            stride = self.row_bytes
            data = self.scratch + thread * self.thread_bytes
            self.convert(block.index, block.count, <char*>data)
            for r in range(BLOCK):
                block.row[r] = block.row[BLOCK + r] = data + min(r, last) * stride

    cdef void read(
        self, Block* block, Py_ssize_t first, Py_ssize_t end, int thread
    ) noexcept nogil:
        """Read the rows from `first` up to `end`, or as many of them as a block holds."""
        cdef Py_ssize_t r
        block.count = min(end - first, <Py_ssize_t>BLOCK)
        for r in range(BLOCK):
            block.index[r] = min(first + r, end - 1)
        self.point(block, BLOCK if first + 2 * BLOCK <= self.n else 0, thread)

    cdef void gather(
        self, Block* block, Py_ssize_t base, const int32_t* offsets, Py_ssize_t done,
        Py_ssize_t count, int thread,
    ) noexcept nogil:
        """Read the rows base + offsets[done:count], or as many of them as a block holds."""
        cdef Py_ssize_t r, stride
        cdef const char* data
        offsets += done
        count -= done
        block.count = min(count, <Py_ssize_t>BLOCK)
        for r in range(block.count):
            block.index[r] = base + offsets[r]
        self.fetch(block, thread)
        if self.contiguous:
            data, stride = self.matrices.data, self.matrices.row_stride
            for r in range(BLOCK, min(count, <Py_ssize_t>2 * BLOCK)):
                block.row[r] = data + stored_index(self, base + offsets[r]) * stride
            if self.row_bytes <= 16:  # kernels do not prefetch such short rows themselves
                for r in range(BLOCK, 2 * BLOCK):
                    prefetch(block.row[r])
            if done == 0:  # no earlier block has prefetched the first rows
                for r in range(min(block.count, self.lead)):
                    prefetch_ragged(block.row[r], self.row_bytes)

    cdef void fetch(self, Block* block, int thread) noexcept nogil:
        """Read the rows block.index[:block.count]."""
        cdef Py_ssize_t r
        for r in range(block.count, BLOCK):
            block.index[r] = block.index[block.count - 1]
        self.point(block, 0, thread)

    cdef void prefetch_row(self, Py_ssize_t index) noexcept nogil:
        if self.contiguous:
            prefetch_ragged(
                self.matrices.data + stored_index(self, index) * self.matrices.row_stride,
                min(self.row_bytes, <Py_ssize_t>MAX_ROW_PREFETCH_BYTES),
            )

    cdef const char* row(self, Py_ssize_t index, int thread) noexcept nogil:
        """Read one row, as d contiguous values."""
        if self.contiguous and not self.normalize:
            return self.matrices.data + stored_index(self, index) * self.matrices.row_stride
        cdef char* scratch = self.scratch + thread * self.thread_bytes
        self.convert(&index, 1, scratch)
        return scratch
