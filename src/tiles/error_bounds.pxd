"""From scores to proven bounds on distances, in the frame's units. One row a lane.

Let x and c be packed vectors with squared lengths a and b, D their distance, and u = 2^-24.
Sums of d terms err by at most about d u of their terms' sizes: a and b by d u (a + b), and twice
the score by d u (2 b + a). Rounding into the frame moves D^2 by 4 u (a + b), a place written
into the score's last four bits by 64 u (a + b), and the few steps below by under 24 u (a + b). So
with slack = (3.125 d + 96) u, and a and b each shrunk by that share beforehand,

    floor = a (1 - slack) + 2 score    satisfies    floor <= D^2 <= floor + 2 slack (a + b).

In 16 bits, all three sums are exact, and at most four roundings follow, so there d counts as 4.
As b <= 2 a + 2 D^2, also D^2 <= (floor + 6 slack a) / (1 - 4 slack): a far centre widens no other
centre's margin. For floats, that bounds the true distance. For integers, the true distance is
within the two vectors' radii of D, by the triangle inequality. A centre's radius is at most
`max_radius`, and at most `radius_ratio` times its length, which is at most |x| + D.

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
    const float WIDEN, SHRINK  # 16 u either way
    const float TINY_DISTANCE, TINY_SQUARE  # cover underflow
    const float FAR_DISTANCE  # caps lower bounds, so that none is infinite
    # Filters decide nothing for a row with a larger norm, or with no smaller score. A centre past
    # its limit is packed as zeros with FAR_SCORE, a lower bound for the rows that are in range.
    const float ROW_NORM_LIMIT, SCORE_LIMIT, FAR_SCORE, CENTER_NORM_LIMIT


cdef struct Tier:
    # Centres packed at one precision.
    Precision precision
    double pair_cycles  # about what a tile takes for one row and one centre
    Py_ssize_t n_words, panel_bytes
    char* panels
    float slack, max_radius, radius_ratio


cdef inline Panel* panel_at(const Tier* tier, const void* panels, Py_ssize_t i) noexcept nogil:
    return <Panel*>(<char*>panels + i * tier.panel_bytes)


cdef inline vm in_range(const Panel* rows, vf best) noexcept nogil:
    """The rows for which a filter can decide anything, given their least score."""
    return at_most(rows.norm, splat(ROW_NORM_LIMIT)) & less(best, splat(SCORE_LIMIT))


cdef inline vf row_base(const Tier* tier, const Panel* rows) noexcept nogil:
    return mul_add(rows.norm, splat(1 - tier.slack), splat(-TINY_SQUARE))


cdef inline vf square_floor(const Tier* tier, const Panel* rows, vf score) noexcept nogil:
    return maximum(mul_add(score, splat(2), row_base(tier, rows)), splat(0))


cdef inline vf square_ceiling(const Tier* tier, const Panel* rows, vf score) noexcept nogil:
    cdef vf margin = mul_add(rows.norm, splat(6 * tier.slack), splat(4 * TINY_SQUARE))
    # 1 + 6 slack exceeds 1 / (1 - 4 slack) by 32 u or more, for any slack up to 1 / 16.
    return (square_floor(tier, rows, score) + margin) * splat(1 + 6 * tier.slack)


cdef inline vf blur(const Tier* tier, const Panel* rows, vf distance) noexcept nogil:
    """How far the true distance may be from that between the quantised vectors."""
    cdef vf center_radius = (rows.length + distance) * splat(tier.radius_ratio)
    return rows.radius + minimum(center_radius, splat(tier.max_radius)) + splat(TINY_DISTANCE)


cdef inline vf lower_bound(const Tier* tier, const Panel* rows, vf score) noexcept nogil:
    """At most the distance to any centre with this score or a higher one."""
    cdef vf distance = minimum(root(square_floor(tier, rows, score)), splat(FAR_DISTANCE))
    distance *= splat(SHRINK)
    return distance - blur(tier, rows, distance) if tier.precision != FLOATS else distance


cdef inline vf packed_upper_bound(const Tier* tier, const Panel* rows, vf score) noexcept nogil:
    """`upper_bound`, between the two vectors as they are packed."""
    return root(square_ceiling(tier, rows, score)) * splat(WIDEN)


cdef inline vf upper_bound(const Tier* tier, const Panel* rows, vf score) noexcept nogil:
    """At least the distance to the centre with this score, if that is under SCORE_LIMIT."""
    cdef vf distance = packed_upper_bound(tier, rows, score)
    return distance + blur(tier, rows, distance) if tier.precision != FLOATS else distance


cdef inline vf lead_bound(
    const Tier* tier, const Panel* rows, vf best, vf second, vf diameter
) noexcept nogil:
    """If positive, at most how much nearer the centre with the `best` score is than any other.

    Rounding a row by e changes the difference of its squares to centres a and c by 2 e.(a - c).
    That is at most twice its radius times the centres' `diameter`, which may be far below the two
    distances. Dividing by their sum gives the lead.
    """
    cdef vf far = lower_bound(tier, rows, second), near = upper_bound(tier, rows, best)
    if tier.precision == FLOATS:
        return (far - near) * splat(SHRINK)
    far = maximum(far + rows.radius, splat(0)) * splat(SHRINK)  # now from the rounded row
    near = near * splat(WIDEN) - rows.radius
    cdef vf both = far + near, blurred = rows.radius * splat(2 * WIDEN)
    return (
        ((far - near) * both - blurred * minimum(diameter, both)) * splat(SHRINK) / (both + blurred)
    )


cdef inline vf score_within(const Tier* tier, const Panel* rows, vf distance) noexcept nogil:
    """At least the score of any centre that is this near or nearer."""
    if tier.precision != FLOATS:
        distance += rows.radius + splat(TINY_DISTANCE)
        distance = minimum(
            distance + splat(tier.max_radius),
            mul_add(rows.length, splat(tier.radius_ratio), distance)
            * splat(1 / (1 - tier.radius_ratio)),
        )
    return (distance * distance * splat(WIDEN) - row_base(tier, rows)) * splat(0.5)


cdef inline vf rival_score(const Tier* tier, const Panel* rows, vf score) noexcept nogil:
    """At least the score of any centre that may be as near as the one with this score."""
    if tier.precision != FLOATS:
        return score_within(tier, rows, upper_bound(tier, rows, score))
    return (square_ceiling(tier, rows, score) - row_base(tier, rows)) * splat(0.5)


cdef inline float upper_from_square(
    const Centers* centers, double square, double scale
) noexcept nogil:
    """A bound in the frame's units, from what quick_distance or precise_distance gave."""
    return sqrt(square) * scale * (WIDEN + centers.tolerance) + TINY_DISTANCE


cdef inline float lower_from_square(
    const Centers* centers, double square, double scale
) noexcept nogil:
    cdef double distance = min(sqrt(square) * scale, <double>FAR_DISTANCE)
    return distance * (SHRINK - centers.tolerance) - TINY_DISTANCE
