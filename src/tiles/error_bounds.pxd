"""Turns the scores of microkernels.pxd into proven bounds on distances.

Distances are in the scaled coordinates of packing.pyx, and each vector lane holds one row.

Let x and c be packed vectors with squared lengths a and b, D their distance, and u = 2^-24.
A sum of d terms errs by at most about d u times the size of its terms. So a and b err by
d u (a + b), and twice the score by d u (2 b + a). Centring and scaling move D^2 by 4 u (a + b), a
lane number written into the score's last four bits by 64 u (a + b), and the few steps below by
under 24 u (a + b). Let e = (3.125 d + 96) u, and shrink a and b by that share beforehand. Then

    floor = a (1 - e) + 2 score    satisfies    floor <= D^2 <= floor + 2 e (a + b).

In 16 bits, all three sums are exact, and at most four roundings follow, so there d counts as 4.
As b <= 2 a + 2 D^2, also D^2 <= (floor + 6 e a) / (1 - 4 e), so a far centre does not loosen the
bounds for the others.

For floats, that bounds the true distance. A quantised vector has a `radius`, which bounds its
quantisation error, and by the triangle inequality the true distance is within the two radii of D.
A centre's radius is at most `max_radius`, and at most `radius_ratio` times its length, which is at
most |x| + D.

dominant.pyx extends this to columns that are scored by their differences.

Every bound is strict by 4 u or more, which covers the definition's own rounding in float64.
"""

from libc.math cimport sqrt

from ..core.distances cimport Centers
from ..core.simd cimport at_most, less, maximum, minimum, mul_add, root, splat, vf, vm
from .packing cimport FLOATS, Panel, Precision


cdef extern from *:
    """
    #define WIDEN (1 + 0x1p-20f)
    #define SHRINK (1 - 0x1p-20f)
    #define TINY_DISTANCE 0x1p-50f
    #define TINY_SQUARE 0x1p-100f
    #define FAR_DISTANCE 0x1p52f
    #define ROW_NORM_LIMIT 0x1p100f
    #define SCORE_LIMIT 0x1p104f
    #define FAR_SCORE 0x1p107f
    #define CENTER_NORM_LIMIT 0x1p110f
    """
    const float WIDEN, SHRINK  # factors that move a bound by 16 u, up and down
    const float TINY_DISTANCE, TINY_SQUARE  # added to bounds to cover underflow
    const float FAR_DISTANCE  # caps lower bounds, so that none is infinite
    # Scores prove nothing for a row whose norm is above ROW_NORM_LIMIT, or that has no score below
    # SCORE_LIMIT. A centre whose norm is above CENTER_NORM_LIMIT is packed as zeros and scores
    # FAR_SCORE, which is a lower bound on its true score for every row that is in range.
    const float ROW_NORM_LIMIT, SCORE_LIMIT, FAR_SCORE, CENTER_NORM_LIMIT


cdef struct PackedCenters:
    # The centres, packed at one precision, and the terms of their error bounds.
    Precision precision
    double pair_cycles  # about what a tile takes for one row and one centre
    Py_ssize_t n_words, panel_bytes
    int n_dominant  # columns that are packed apart, in two words each after the `n_words`
    char* panels
    float relative_error  # e in the derivation above
    float absolute_error  # of a squared distance, from underflow and from dominant columns
    float max_radius, radius_ratio


cdef inline Panel* panel_at(
    const PackedCenters* tier, const void* panels, Py_ssize_t i
) noexcept nogil:
    return <Panel*>(<char*>panels + i * tier.panel_bytes)


cdef inline Py_ssize_t all_words(const PackedCenters* tier) noexcept nogil:
    return tier.n_words + 2 * tier.n_dominant


cdef inline vm in_range(const Panel* rows, vf best) noexcept nogil:
    """The rows whose scores can be trusted, given each row's `best` (least) score."""
    return at_most(rows.norm, splat(ROW_NORM_LIMIT)) & less(best, splat(SCORE_LIMIT))


cdef inline vf row_base(const PackedCenters* tier, const Panel* rows) noexcept nogil:
    return mul_add(rows.norm, splat(1 - tier.relative_error), splat(-tier.absolute_error))


cdef inline vf square_floor(const PackedCenters* tier, const Panel* rows, vf score) noexcept nogil:
    return maximum(mul_add(score, splat(2), row_base(tier, rows)), splat(0))


cdef inline vf square_ceiling(
    const PackedCenters* tier, const Panel* rows, vf score
) noexcept nogil:
    cdef vf error = mul_add(
        rows.norm, splat(6 * tier.relative_error), splat(4 * tier.absolute_error)
    )
    # 1 + 6 e exceeds 1 / (1 - 4 e) by 32 u or more, for any e up to 1 / 16.
    return (square_floor(tier, rows, score) + error) * splat(1 + 6 * tier.relative_error)


cdef inline vf quantisation_error(
    const PackedCenters* tier, const Panel* rows, vf distance
) noexcept nogil:
    """How far the true distance may be from that between the quantised vectors."""
    cdef vf center_radius = (rows.length + distance) * splat(tier.radius_ratio)
    return rows.radius + minimum(center_radius, splat(tier.max_radius)) + splat(TINY_DISTANCE)


cdef inline vf lower_bound(const PackedCenters* tier, const Panel* rows, vf score) noexcept nogil:
    """A lower bound on the distance to any centre with this score or a higher one."""
    cdef vf distance = minimum(root(square_floor(tier, rows, score)), splat(FAR_DISTANCE))
    distance *= splat(SHRINK)
    return distance - quantisation_error(
        tier, rows, distance
    ) if tier.precision != FLOATS else distance


cdef inline vf packed_upper_bound(
    const PackedCenters* tier, const Panel* rows, vf score
) noexcept nogil:
    """Like `upper_bound`, but between the packed vectors, so without their quantisation error."""
    return root(square_ceiling(tier, rows, score)) * splat(WIDEN)


cdef inline vf upper_bound(const PackedCenters* tier, const Panel* rows, vf score) noexcept nogil:
    """An upper bound on the distance to the centre with this score, if under SCORE_LIMIT."""
    cdef vf distance = packed_upper_bound(tier, rows, score)
    return distance + quantisation_error(
        tier, rows, distance
    ) if tier.precision != FLOATS else distance


cdef inline vf lead_bound(
    const PackedCenters* tier, const Panel* rows, vf best, vf second, vf diameter
) noexcept nogil:
    """A lower bound on how much nearer the centre with the `best` score is than any other.

    It holds only where it is positive. Quantising moves a row by some vector v, which changes the
    difference of its squared distances to centres a and c by 2 v.(a - c). That is at most twice the
    row's radius times the `diameter` of the centres, which may be far less than the two distances.
    Dividing that difference by the sum of the distances gives the difference of the distances.
    """
    cdef vf far = lower_bound(tier, rows, second), near = upper_bound(tier, rows, best)
    if tier.precision == FLOATS:
        return (far - near) * splat(SHRINK)
    far = maximum(far + rows.radius, splat(0)) * splat(SHRINK)  # now from the rounded row
    near = near * splat(WIDEN) - rows.radius
    cdef vf both = far + near, row_error = rows.radius * splat(2 * WIDEN)
    return (
        (
            (far - near) * both - row_error * minimum(diameter, both)
        ) * splat(SHRINK) / (both + row_error)
    )


cdef inline vf score_within(
    const PackedCenters* tier, const Panel* rows, vf distance
) noexcept nogil:
    """An upper bound on the score of any centre within this distance."""
    if tier.precision != FLOATS:
        distance += rows.radius + splat(TINY_DISTANCE)
        distance = minimum(
            distance + splat(tier.max_radius),
            mul_add(rows.length, splat(tier.radius_ratio), distance)
            * splat(1 / (1 - tier.radius_ratio)),
        )
    return (distance * distance * splat(WIDEN) - row_base(tier, rows)) * splat(0.5)


cdef inline vf candidate_score(
    const PackedCenters* tier, const Panel* rows, vf score
) noexcept nogil:
    """An upper bound on the score of any centre that may be as near as the one with `score`."""
    if tier.precision != FLOATS:
        return score_within(tier, rows, upper_bound(tier, rows, score))
    return (square_ceiling(tier, rows, score) - row_base(tier, rows)) * splat(0.5)


cdef inline float upper_from_square(
    const Centers* centers, double square, double scale
) noexcept nogil:
    """An upper bound on a scaled distance, from the result of quick_ or precise_distance."""
    return sqrt(square) * scale * (WIDEN + centers.tolerance) + TINY_DISTANCE


cdef inline float lower_from_square(
    const Centers* centers, double square, double scale
) noexcept nogil:
    cdef double distance = min(sqrt(square) * scale, <double>FAR_DISTANCE)
    return distance * (SHRINK - centers.tolerance) - TINY_DISTANCE
