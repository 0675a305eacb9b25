cdef class CenterUpdate:
    cdef readonly double inertia  # the sum of the clusters' costs, as of the last `follow`
    cdef readonly Py_ssize_t n_empty  # the clusters that had no row with positive weight then
    cdef public Py_ssize_t n_fixed  # the first centres, which never move and never count as empty
