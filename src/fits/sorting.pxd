cdef struct Values:
    Py_ssize_t n
    double* values
    double* weights  # NULL for all ones


cdef void sort_values(Values given, Values spare, Py_ssize_t* counts) noexcept nogil
