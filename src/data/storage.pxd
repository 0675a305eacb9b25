cdef struct StridedMatrix:
    # A strided matrix; strides are in bytes.
    const char* data
    Py_ssize_t n, d, row_stride, column_stride
    char code  # of the struct module, or E for bfloat16


cdef int describe(object array, bint is_float64, StridedMatrix* matrix) except -1
cdef int describe_stored(object array, bint is_float64, StridedMatrix* matrix) except -1
cdef void copy_rows(
    const StridedMatrix* matrix, const Py_ssize_t* index, int count, bint is_float64, char* out,
    Py_ssize_t out_columns,
) noexcept nogil
