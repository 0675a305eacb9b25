"""Sorting values with their weights, by dealing them into buckets of equal width."""

from libc.string cimport memcpy, memset

cdef enum:
    MAX_INSERTED = 24  # a larger bucket is dealt again
    # Up to this many values get a bucket each. More go into as few as the cache can write to.
    MAX_CACHED_VALUES = 1 << 15
    FEW_BUCKETS = 1 << 10


cdef inline Py_ssize_t bucket_of(
    double value, double low, double width, Py_ssize_t n_buckets
) noexcept nogil:
    return <Py_ssize_t>((value - low) / width * (n_buckets - 0.5))


cdef void deal(Values given, Values spare, Py_ssize_t* counts) noexcept nogil:
    """Leave each value within MAX_INSERTED places of its own."""
    cdef double* values = given.values
    cdef Values part = given
    cdef double low = values[0], high = low
    cdef Py_ssize_t i, place, bucket, first = 0, fullest = 0, n = given.n
    cdef Py_ssize_t n_buckets = n if n <= MAX_CACHED_VALUES else <Py_ssize_t>FEW_BUCKETS
    for i in range(n):
        low, high = min(low, values[i]), max(high, values[i])
    if low == high:
        return
    memset(counts, 0, n_buckets * sizeof(Py_ssize_t))
    for i in range(n):
        counts[bucket_of(values[i], low, high - low, n_buckets)] += 1
    for i in range(n_buckets):
        fullest = max(fullest, counts[i])
        counts[i], first = first, first + counts[i]
    for i in range(n):
        bucket = bucket_of(values[i], low, high - low, n_buckets)
        place = counts[bucket]
        counts[bucket] = place + 1
        spare.values[place] = values[i]
        if given.weights:
            spare.weights[place] = given.weights[i]
    memcpy(values, spare.values, n * sizeof(double))
    if given.weights:
        memcpy(given.weights, spare.weights, n * sizeof(double))
    first = 0
    while fullest > MAX_INSERTED and first < n:  # a deeper call overwrites the counts
        bucket, i = bucket_of(values[first], low, high - low, n_buckets), first + 1
        while i < n and bucket_of(values[i], low, high - low, n_buckets) == bucket:
            i += 1
        if i - first > MAX_INSERTED:
            part.n, part.values = i - first, values + first
            if given.weights:
                part.weights = given.weights + first
            deal(part, spare, counts)
        first = i


cdef void sort_values(Values given, Values spare, Py_ssize_t* counts) noexcept nogil:
    """A stable sort of values whose range is finite. `spare` and `counts` have room for as many."""
    cdef double* values = given.values
    cdef double* weights = given.weights if given.weights else spare.weights
    cdef double value, weight
    cdef Py_ssize_t j, i = 1
    while i < given.n and values[i - 1] <= values[i]:
        i += 1
    if i >= given.n:
        return
    deal(given, spare, counts)
    for i in range(1, given.n):
        if values[i] < values[i - 1]:
            value, weight, j = values[i], weights[i], i
            while j and value < values[j - 1]:
                values[j], weights[j] = values[j - 1], weights[j - 1]
                j -= 1
            values[j], weights[j] = value, weight
