from ..data.rows cimport Rows


cpdef enum Term:
    DISTANCE
    SQUARE  # the squared distance
    WITHIN  # 1 if the squared distance is under a limit, else 0


cdef class AllPairs:
    cdef Rows rows
    cdef Term term
    cdef double limit
    cdef Py_ssize_t k
    cdef object owners  # keeps alive the arrays that the pointers here lead into
    cdef const Py_ssize_t* starts
    cdef const double* shares
    cdef double* own
    cdef double* other
