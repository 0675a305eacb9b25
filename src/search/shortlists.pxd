"""The pruning test of the filtering algorithm (Kanungo et al. 2002), safe against rounding.

In each box, the "leader" is the centre nearest to the middle. Any centre that is farther than the
leader from every point of the box is dropped from the box's shortlist.

Squared distances here are sums of squared float differences, in scaled coordinates. With u = 2^-24,
scaling moves a distance D from a point of length at most Y by u (2 Y + D), and computing it by
under 6 u D more. So one centre is truly nearer than another, whose computed square is S, if its own
is B <= R^2 and S (1 - 64 u) > B + 16 u Y R + (8 u Y)^2. Each box takes its own Y, and for R the
distance from its leader to its farthest corner.

The vector lanes hold either one box and many centres, or many boxes and one centre.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..core.simd cimport (
    LANES, at_most, bits_of, choose, choose_i, first_bits, first_lane, lane_numbers, less, load,
    load_i, lowest_bit, magnitude, maximum, min_lane, minimum, mul_add, root, splat, splat_i, store,
    store_chosen, store_i, vf, vi, vm,
)
from ..tiles.error_bounds cimport TINY_SQUARE
from .morton cimport MAX_BOX_COLUMNS, Box


cdef extern from *:
    """
    #define DISCOUNT (1 - 0x1p-18f)
    #define ROUNDING 0x1p-19f
    #define SCALING_ERROR 0x1p-21f
    """
    const float DISCOUNT, ROUNDING, SCALING_ERROR  # 1 - 64 u, 32 u and 8 u


cdef struct Shortlist:
    # The centres that may be nearest somewhere in a box.
    int count
    int32_t* labels  # then one run of floats for each column, `stride` apart
    Py_ssize_t stride
    float error  # the error bound that the test above adds to B, for this box


cdef struct Side:
    # The extent of boxes along one column.
    vf low, high


cdef struct Leader:
    vf to_low[MAX_BOX_COLUMNS]  # squared distances to the sides
    vf to_high[MAX_BOX_COLUMNS]
    vf error


cdef struct Verdicts:
    # The result of pruning one shortlist for LANES boxes.
    int32_t leaders[LANES]  # their labels
    float errors[LANES]
    unsigned decided  # a bit for each box in which only the leader is left
    int32_t* stays  # for each centre of the shortlist, a bit for each box that keeps it


cdef inline const float* column_of(const Shortlist* centers, int j) noexcept nogil:
    return <const float*>centers.labels + (j + 1) * centers.stride


cdef inline bint is_decided(const Shortlist* centers) noexcept nogil:
    return centers.count == 1 and centers.error < INFINITY


cdef inline vf middle_distance(const Side* box, const vf* center, int d) noexcept nogil:
    cdef vf difference, distance = splat(0)
    cdef int j
    for j in range(d):
        difference = center[j] - splat(0.5) * (box[j].low + box[j].high)
        distance = mul_add(difference, difference, distance)
    return distance


cdef inline void set_leader(
    Leader* leader, const Side* box, const vf* center, int d
) noexcept nogil:
    """Fill in `leader` for this centre and box."""
    cdef vf reach = splat(0), length = splat(0)
    cdef int j
    for j in range(d):
        leader.to_low[j] = (box[j].low - center[j]) * (box[j].low - center[j])
        leader.to_high[j] = (box[j].high - center[j]) * (box[j].high - center[j])
        reach += maximum(leader.to_low[j], leader.to_high[j])
        length += maximum(magnitude(box[j].low), magnitude(box[j].high))
    length *= splat(SCALING_ERROR)
    # The last terms cover the rounding of the sums in `is_beaten`, and underflow.
    leader.error = (
        length * (splat(2) * root(reach) + length) + splat(ROUNDING) * reach + splat(TINY_SQUARE)
    )


cdef inline vm is_beaten(
    const Leader* leader, const Side* box, const vf* center, int d
) noexcept nogil:
    """Whether the leader is nearer than this centre throughout the box.

    S (1 - 64 u) - B is concave along each column, so its least value lies at a corner.
    """
    cdef vf low, high, lead = splat(0)
    cdef int j
    for j in range(d):
        low, high = center[j] - box[j].low, center[j] - box[j].high
        lead += minimum(
            mul_add(low * splat(DISCOUNT), low, -leader.to_low[j]),
            mul_add(high * splat(DISCOUNT), high, -leader.to_high[j]),
        )
    return less(leader.error, lead)


cdef inline void many_centers(const Shortlist* centers, int first, int d, vf* out) noexcept nogil:
    cdef int j
    for j in range(d):
        out[j] = load(column_of(centers, j) + first)


cdef inline void one_center(const Shortlist* centers, int place, int d, vf* out) noexcept nogil:
    cdef int j
    for j in range(d):
        out[j] = splat(column_of(centers, j)[place])


cdef inline void prune_for_box(
    Shortlist centers, const Box* bounds, int d, Shortlist* survivors
) noexcept nogil:
    """Write to `survivors` the centres that may be nearest somewhere in one box."""
    cdef Side box[MAX_BOX_COLUMNS]
    cdef vf center[MAX_BOX_COLUMNS]
    cdef vf distance, best = splat(INFINITY)
    cdef vi places = splat_i(0)
    cdef int i, j, added = 0, count = 0
    for j in range(d):
        box[j].low, box[j].high = splat(bounds.low[j]), splat(bounds.high[j])
    for i from 0 <= i < centers.count by LANES:
        many_centers(&centers, i, d, center)
        distance = middle_distance(box, center, d)
        places = choose_i(less(distance, best), lane_numbers() + splat_i(i), places)
        best = choose(less(distance, best), distance, best)
    cdef int lane = lowest_bit(bits_of(at_most(best, splat(min_lane(best)))))
    cdef Leader leader
    one_center(&centers, (<int32_t*>&places)[lane], d, center)
    set_leader(&leader, box, center, d)

    cdef int32_t* out = survivors.labels
    cdef unsigned stay
    for i from 0 <= i < centers.count by LANES:
        many_centers(&centers, i, d, center)
        stay = ~bits_of(is_beaten(&leader, box, center, d)) & first_bits(centers.count - i)
        for j in range(d + 1):
            added = store_chosen(
                out + j * centers.stride + count, load_i(centers.labels + j * centers.stride + i),
                stay,
            )
        count += added
    survivors.count, survivors.error = count, first_lane(leader.error)
    # Pad with infinitely distant centres, so that padding is never chosen as a leader.
    store(<float*>column_of(survivors, 0) + count, splat(INFINITY))


cdef inline void prune_for_boxes(
    Shortlist centers, const Side* boxes, int d, Verdicts* verdicts
) noexcept nogil:
    """Prune the centres for LANES boxes at once, and write the result to `verdicts`."""
    cdef Side box[MAX_BOX_COLUMNS]
    cdef vf center[MAX_BOX_COLUMNS]
    cdef vf nearest[MAX_BOX_COLUMNS]
    cdef vf distance, best = splat(INFINITY)
    cdef vi labels = splat_i(centers.labels[0])
    cdef vm nearer
    cdef int i, j
    for j in range(d):
        box[j] = boxes[j]
    one_center(&centers, 0, d, nearest)
    for i in range(centers.count):
        one_center(&centers, i, d, center)
        distance = middle_distance(box, center, d)
        nearer = less(distance, best)
        best = choose(nearer, distance, best)
        labels = choose_i(nearer, splat_i(centers.labels[i]), labels)
        for j in range(d):
            nearest[j] = choose(nearer, center[j], nearest[j])
    cdef Leader leader
    set_leader(&leader, box, nearest, d)

    cdef int32_t* stays = verdicts.stays
    cdef unsigned stay, once = 0, twice = 0
    for i in range(centers.count):
        one_center(&centers, i, d, center)
        stays[i] = stay = bits_of(is_beaten(&leader, box, center, d)) ^ first_bits(LANES)
        once, twice = once | stay, twice | once & stay
    store_i(verdicts.leaders, labels)
    store(verdicts.errors, leader.error)
    verdicts.decided = ~twice & bits_of(less(leader.error, splat(INFINITY)))
