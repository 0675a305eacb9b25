"""For each row, the mean of some term over its pairs with each cluster's rows, in O(n) memory.

With the distance as the term, these are the a(i) and b(i) of the silhouette (Rousseeuw 1987).
"""

from ..core.memory cimport address
from ..data.rows cimport Rows


cdef class AllPairs:
    """The arguments that every kernel takes. Each subclass has a `run` that does the work.

    Cluster c is the rows from starts[c] to starts[c + 1]. Their `shares` are their weights in the
    means, and add up to 1. `run` writes each row's mean over its own cluster to `own`, and its
    smallest mean over another cluster to `other`.
    """

    def __init__(self, Rows rows not None, starts, shares, Term term, double limit, own, other):
        self.rows, self.term, self.limit, self.k = rows, term, limit, len(starts) - 1
        self.owners = starts, shares, own, other
        self.starts = <const Py_ssize_t*>address(starts, "lq", self.k + 1)
        self.shares = <const double*>address(shares, "d", rows.n)
        self.own = <double*>address(own, "d", rows.n)
        self.other = <double*>address(other, "d", rows.n)
