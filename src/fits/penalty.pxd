from ..core.memory cimport Arena


cdef struct Points:
    # Weighted points on a line, in order. Position p lies just before point p, and a cluster is
    # the points between two positions.
    Py_ssize_t n
    double* weights
    double* gaps  # from the point before; gaps[0] and gaps[n] are 0


cdef struct Partition:
    Py_ssize_t count  # of clusters
    Py_ssize_t* cuts  # count + 1 positions, from 0 to n
    double cost
    double penalty  # under which it is the best


cdef struct Programme:
    # The tables have an entry for each position.
    double* best  # the least cost of the points before it, with the penalty for each cluster
    Py_ssize_t* starts  # where the last of those clusters starts
    # Of the points between it and the anchor: their cost, the distance from the anchor to their
    # mean, and the inverse of their weight. Before the anchor, the cost includes `best`.
    double* costs
    double* offsets
    double* inverses
    Partition found, fewer, more
    void* team  # which says when to stop, on this thread
    int thread


cdef int allocate_programme(Programme* programme, Arena arena, Py_ssize_t n) except -1
cdef bint fill_tables(Programme* programme, const Points* points, double penalty) noexcept nogil
cdef double cost_of(
    Programme* programme, const Points* points, const Partition* partition
) noexcept nogil
cdef bint cut_into(
    Programme* programme, const Points* points, Py_ssize_t k, double penalty
) noexcept nogil
