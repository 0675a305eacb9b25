"""Which cluster holds each row's weight, in a flow that may split a row among several."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from .growing cimport add_item


cdef inline Share* share_at(Holdings holdings, Py_ssize_t index) noexcept nogil:
    return <Share*>holdings.shares.items + index if index >= 0 else NULL


@cython.final
cdef class Holdings:
    """A split row has a linked list of shares. Its owner sets `labels` and `weights`."""

    def __cinit__(self):
        self.free_share = -1

    def __dealloc__(self):
        free(self.shares.items)

    cdef Share* share_of(self, Py_ssize_t row, Py_ssize_t cluster) noexcept nogil:
        cdef Share* share = share_at(self, -2 - self.labels[row])
        while share and share.cluster != cluster:
            share = share_at(self, share.next)
        return share

    cdef int add_share(self, Py_ssize_t row, Py_ssize_t cluster, double amount) except -1 nogil:
        cdef Py_ssize_t index = self.free_share
        if index < 0:
            index = add_item(&self.shares, sizeof(Share))
        else:
            self.free_share = share_at(self, index).next
        share_at(self, index)[0] = Share(amount, cluster, max(-2 - self.labels[row], -1))
        self.labels[row] = -2 - index
        return 0

    cdef int move(
        self, Py_ssize_t row, Py_ssize_t source, Py_ssize_t target, double amount
    ) except -1 nogil:
        """Move at most all that `source` holds of a row."""
        cdef double whole = amount_held(self, row, source)
        if self.labels[row] == source:
            if amount >= whole:
                self.labels[row] = target
                return 0
            self.add_share(row, source, whole)
        if not self.share_of(row, target):
            self.add_share(row, target, 0)
        self.share_of(row, target).amount += amount
        if amount < whole:
            self.share_of(row, source).amount -= amount
            return 0
        cdef int32_t first = -2 - self.labels[row]
        cdef int32_t* link = &first
        while share_at(self, link[0]).cluster != source:
            link = &share_at(self, link[0]).next
        cdef Py_ssize_t emptied = link[0]
        link[0] = share_at(self, emptied).next
        share_at(self, emptied).next, self.free_share = self.free_share, emptied
        self.labels[row] = -2 - first
        if share_at(self, first).next < 0:
            self.labels[row] = target
            share_at(self, first).next, self.free_share = self.free_share, first
        return 0

    cdef void make_whole(self, Py_ssize_t n) noexcept nogil:
        """Give each split row to the cluster with the largest share of it."""
        cdef const Share* share
        cdef double largest
        cdef Py_ssize_t row
        if not self.shares.count:
            return
        for row in range(n):
            share, largest = share_at(self, -2 - self.labels[row]), -1
            while share:
                if share.amount > largest:
                    largest, self.labels[row] = share.amount, share.cluster
                share = share_at(self, share.next)
        self.shares.count, self.free_share = 0, -1
