"""Cython's view of simd.h, where each primitive is documented.

Vectors are declared as scalar types, so that Cython passes their operators through to C.
"""

from libc.stdint cimport int32_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        LANES
        HALF
        TILE_WIDTH
        GATHER_SPAN
        GATHER_HEIGHT
        HEIGHT
        ROW_LEVELS
        INTEGER_TILES
        HAS_BYTE_GAPS

    const double SHORT_COST, BYTE_COST

    ctypedef float vf
    ctypedef int vi
    ctypedef double vd
    ctypedef int vm

    vf splat(float x)
    vi splat_i(int32_t x)
    vd splat_d(double x)
    vi lane_numbers()
    vf load(const float* p)
    vi load_i(const int32_t* p)
    vd load_d(const double* p)
    vf load_first(const float* p, int count)
    vd load_first_d(const double* p, int count)
    vd widen(const float* p)
    vd widen_first(const float* p, int count)
    vf narrow(vd low, vd high)
    void store(float* p, vf v)
    void store_first(float* p, vf v, int count)
    void store_i(int32_t* p, vi v)
    void store_d(double* p, vd v)
    vf column_at(const char* const* rows, size_t j)
    vd column_at_d(const char* const* rows, size_t j)
    vf held(vf v)
    vd held_d(vd v)
    vi as_int(vf v)
    vf as_float(vi v)
    vf doubles_as_float(vd v)
    vf to_float(vi v)
    vi to_int(vf v)
    vi shift_left(vi v, int bits)
    void prefetch(const void* p)
    int lowest_bit(uint64_t bits)

    vm less(vf a, vf b)
    vm at_most(vf a, vf b)
    vm equal_i(vi a, vi b)
    vf choose(vm m, vf yes, vf no)
    vi choose_i(vm m, vi yes, vi no)
    unsigned bits_of(vm m)
    vd if_less_d(vd a, vd b, vd yes, vd no)
    vf where_equal(vf a, vf b, vf v)
    vd where_equal_d(vd a, vd b, vd v)
    bint any_nonzero(vd v)
    bint all_above(vd a, vd b)

    vf minimum(vf a, vf b)
    vf maximum(vf a, vf b)
    vf root(vf a)
    vd minimum_d(vd a, vd b)
    vd maximum_d(vd a, vd b)
    vd root_d(vd a)
    vf magnitude(vf a)
    vd magnitude_d(vd a)
    vf mul_add(vf a, vf b, vf c)
    vf mul_sub(vf a, vf b, vf c)
    vd mul_add_d(vd a, vd b, vd c)
    vd spare_difference(vd a, vd b)
    vd product_error(vd a, vd b, vd product)
    vi wrapping_add(vi a, vi b)
    vi dot2(vi sum, vi row, vi center)
    vi dot2_at(vi sum, const vf* row, vi center)
    vi dot4(vi sum, vi row, vi center)
    vi add_byte_gaps(vi sum, const void* row, vi points)
    vi interleave(vi even, vi odd)

    void transpose(vf* v)
    void transpose_d(vd* v)
    vf minimum_of_each(vf* v)
    vd sum_of_each(vd* v)
    float min_lane(vf v)
    float max_lane(vf v)
    float sum_lanes(vf v)
    double sum_lanes_d(vd v)
    float first_lane(vf v)
    double first_lane_d(vd v)
    int store_chosen(int32_t* out, vi v, unsigned bits)
    vf pick(const float* table, vi index)
    vf look_up(const float* table, const int32_t* index, int size)

    ctypedef struct SavedFloatMode:
        pass
    bint is_default_float_mode()
    void enter_default_float_mode(SavedFloatMode* saved)
    void restore_float_mode(const SavedFloatMode* saved)

    enum:
        RUNS_AVX2
        RUNS_AVX_VNNI
        RUNS_AVX512
        RUNS_AVX512_VNNI
        RUNS_DOTPROD
    int cpu_features()


cdef inline unsigned first_bits(Py_ssize_t count) noexcept nogil:
    """A bit mask of the first `count` lanes. The count may be negative, or exceed LANES."""
    return (1u << max(0, min(count, <Py_ssize_t>LANES))) - 1


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return ceil_div(count, size) * size


cdef inline void prefetch_bytes(const char* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t offset
    for offset in range(0, size, 64):
        prefetch(start + offset)


cdef inline void prefetch_ragged(const char* start, Py_ssize_t size) noexcept nogil:
    """Prefetch bytes that may start in the middle of a cache line, and so reach into one more."""
    prefetch_bytes(start, size)
    prefetch(start + size - 1)
