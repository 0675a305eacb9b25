"""Labelling a few rows at a time, by a search whose centres stay packed between calls."""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.memory cimport address
from ..core.simd cimport SavedFloatMode, enter_default_float_mode, restore_float_mode
from ..data.rows cimport BLOCK, Block
from ..data.storage cimport StridedMatrix, copy_rows, describe
from .nearest cimport Found, Search
from .nearest_lists cimport NearestLists

cdef object empty, INT32
from numpy import dtype, empty

INT32 = dtype("i4")


@cython.final
cdef class Queries:
    """The search's own rows serve only to set its scale. One thread may use this at a time.

    If it `lists`, it finds several nearest centres for each row.
    """

    cdef Search search
    cdef NearestLists lists
    cdef char* scratch

    def __init__(self, Search search not None, bint lists):
        self.search = search
        self.scratch = <char*>search.rows.arena.take(BLOCK * search.rows.row_bytes)
        if lists:
            self.lists = NearestLists(search)
        else:
            search.reload()

    def label(self, X, distances, Py_ssize_t length):
        """The labels, or None unless X is a matrix of finite values that fit the centres' dtype.

        The squared distances go to `distances`, unless that is None. `length` is that of each
        row's list, or 1.
        """
        cdef StridedMatrix matrix
        if not (
            describe(X, self.search.rows.is_float64, &matrix)
            and matrix.d == self.search.rows.d and matrix.n > 0
        ):
            return None
        if self.lists is None:
            labels = empty(matrix.n, INT32)
        else:
            labels = empty((matrix.n, length), INT32)
        cdef int32_t* out = <int32_t*>address(labels, "il", matrix.n * length)
        cdef double* squares = <double*>address(distances, "d", matrix.n * length)
        cdef Py_ssize_t first
        cdef SavedFloatMode saved
        self.search.finite = True
        if self.lists is not None:
            self.lists.aim(length, out, squares)
        with nogil:
            enter_default_float_mode(&saved)
            for first from 0 <= first < matrix.n by BLOCK:
                self.label_block(&matrix, first, out, squares)
            restore_float_mode(&saved)
        return labels if self.search.finite else None

    cdef void label_block(
        self, const StridedMatrix* matrix, Py_ssize_t first, int32_t* labels, double* squares
    ) noexcept nogil:
        cdef Block block
        cdef Found found
        cdef double distances[BLOCK]
        cdef int r
        block.count = min(matrix.n - first, <Py_ssize_t>BLOCK)
        for r in range(BLOCK):
            block.index[r] = first + min(r, block.count - 1)
            block.row[r] = block.row[BLOCK + r] = (
                self.scratch + min(r, block.count - 1) * self.search.rows.row_bytes
            )
        copy_rows(
            matrix, block.index, block.count, self.search.rows.is_float64, self.scratch, matrix.d
        )
        if self.lists is not None:
            self.lists.list_block(&block, 0)
            return
        self.search.find(&block, 0, False, &found, 0)
        memcpy(labels + first, found.label, block.count * sizeof(int32_t))
        if squares:
            self.search.measure(&block, found.label, distances, 0)
            memcpy(squares + first, distances, block.count * sizeof(double))
