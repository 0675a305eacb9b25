"""Register-blocked dot products of rows and centres, as in GEMM (Goto and van de Geijn 2008).

A tile computes the score base(c) - x.c for each packed row x and centre c in it, where base(c) is
slightly under |c|^2 / 2. The nearest centre has about the least score, and error_bounds.pxd turns
scores into bounds on distances. `precision` and the tile's shape must be constants at each call, so
that the loops unroll and the sums stay in registers. `n_dominant` counts the columns that are
packed apart (see dominant.pyx), whose words follow the `n_words` of the dot product.
"""

from libc.stdint cimport int32_t

from ..core.simd cimport (
    GATHER_HEIGHT, GATHER_SPAN, LANES, as_int, dot2, dot2_at, dot4, mul_add, mul_sub, splat,
    splat_i, to_float, vf, vi, wrapping_add,
)
from .packing cimport FLOATS, SHORTS, Panel, Precision, RowHeader, words_of

cdef enum:
    TILE_PANELS = 3  # panels of rows in a tile


cdef struct Total:
    # A running dot product, in floats or in integers. Only one field is used at a time, but a
    # single field with casts would make compilers spill it from its register.
    vf real
    vi whole


cdef inline vf lane_of(const void* vector, Py_ssize_t lane) noexcept nogil:
    """Broadcast one lane of a vector to all lanes."""
    return splat((<const float*>vector)[lane])


cdef inline vi int_lane_of(const void* vector, Py_ssize_t lane) noexcept nogil:
    return splat_i((<const int32_t*>vector)[lane])


cdef inline void add_product(
    Total* total, const vf* lanes, const void* words, Py_ssize_t word, bint lanes_are_rows,
    Precision precision,
) noexcept nogil:
    """Multiply one word of each of LANES vectors by one word of another, and add to `total`."""
    if precision == FLOATS:
        total.real = mul_sub(lanes[0], lane_of(words, word), total.real)
    elif precision == SHORTS:
        total.whole = dot2(total.whole, as_int(lanes[0]), int_lane_of(words, word))
    elif lanes_are_rows:
        total.whole = dot4(total.whole, as_int(lanes[0]), int_lane_of(words, word))
    else:
        total.whole = dot4(total.whole, int_lane_of(words, word), as_int(lanes[0]))


cdef inline vf score_of(
    const Total* total, vf row_step, vf center_step, vf base, Precision precision
) noexcept nogil:
    if precision != FLOATS:
        return mul_sub(to_float(total.whole) * row_step, center_step, base)
    return total.real


cdef inline vf add_dominant(vf score, const vf* lanes, vf high, vf low) noexcept nogil:
    """Add one dominant column's share. `lanes` has the high and the low words of LANES vectors."""
    cdef vf gap = (lanes[0] - high) + (lanes[1] - low)
    return mul_add(gap, gap, score)


cdef inline void panel_tile(
    const Panel* const* rows, const Panel* centers, int lane, int width, Py_ssize_t n_words,
    int n_dominant, Precision precision, vf* scores,
) noexcept nogil:
    """Score TILE_PANELS panels of rows against `width` centres of a panel, from `lane` on.

    Writes scores[c * TILE_PANELS + panel], with one row in each lane.
    """
    cdef Total total[8][TILE_PANELS]
    cdef vf row[TILE_PANELS]
    cdef const float* center = <const float*>words_of(centers) + lane
    cdef Py_ssize_t j = 0
    cdef int c, p
    for c in range(width):
        for p in range(TILE_PANELS):
            total[c][p].real = lane_of(&centers.base, lane + c)
            total[c][p].whole = int_lane_of(&centers.bias, lane + c)
    while True:
        for p in range(TILE_PANELS):
            row[p] = words_of(rows[p])[j]
        for c in range(width):
            for p in range(TILE_PANELS):
                if precision == SHORTS and p == TILE_PANELS - 1:
                    total[c][p].whole = dot2_at(
                        total[c][p].whole, words_of(rows[p]) + j, int_lane_of(center, c)
                    )
                else:
                    add_product(&total[c][p], &row[p], center, c, True, precision)
        center += LANES
        j += 1
        if j == n_words:
            break
    for c in range(width):
        for p in range(TILE_PANELS):
            scores[c * TILE_PANELS + p] = score_of(
                &total[c][p], rows[p].step, lane_of(&centers.step, lane + c),
                lane_of(&centers.base, lane + c), precision,
            )
    for j in range(n_words, n_words + 2 * n_dominant, 2):
        for c in range(width):
            for p in range(TILE_PANELS):
                scores[c * TILE_PANELS + p] = add_dominant(
                    scores[c * TILE_PANELS + p], words_of(rows[p]) + j, lane_of(center, c),
                    lane_of(center + LANES, c),
                )
        center += 2 * LANES


cdef inline void gathered_tile(
    const RowHeader* const* rows, const Panel* const* panels, Py_ssize_t n_words, int n_dominant,
    Precision precision, vf* scores,
) noexcept nogil:
    """Score GATHER_HEIGHT separately stored rows against GATHER_SPAN panels of centres.

    Writes scores[r * GATHER_SPAN + panel], with one centre in each lane.
    """
    cdef Total total[GATHER_HEIGHT][GATHER_SPAN]
    cdef vf center[GATHER_SPAN]
    cdef Py_ssize_t j = 0
    cdef int r, p
    for r in range(GATHER_HEIGHT):
        for p in range(GATHER_SPAN):
            total[r][p].real, total[r][p].whole = panels[p].base, panels[p].bias
    while True:
        for p in range(GATHER_SPAN):
            center[p] = words_of(panels[p])[j]
        for r in range(GATHER_HEIGHT):
            for p in range(GATHER_SPAN):
                add_product(&total[r][p], &center[p], rows[r] + 1, j, False, precision)
        j += 1
        if j == n_words:
            break
    for r in range(GATHER_HEIGHT):
        for p in range(GATHER_SPAN):
            scores[r * GATHER_SPAN + p] = score_of(
                &total[r][p], splat(rows[r].step), panels[p].step, panels[p].base, precision
            )
    for j in range(n_words, n_words + 2 * n_dominant, 2):
        for r in range(GATHER_HEIGHT):
            for p in range(GATHER_SPAN):
                scores[r * GATHER_SPAN + p] = add_dominant(
                    scores[r * GATHER_SPAN + p], words_of(panels[p]) + j, lane_of(rows[r] + 1, j),
                    lane_of(rows[r] + 1, j + 1),
                )


cdef inline vf lane_tile(
    const Panel* rows, int lane, const Panel* centers, Py_ssize_t n_words, int n_dominant,
    Precision precision,
) noexcept nogil:
    """The scores of one row of a panel against a panel of centres, one centre in each lane."""
    cdef Total total[4]
    cdef const float* row = <const float*>words_of(rows) + lane
    cdef Py_ssize_t j
    cdef int part
    total[0].real, total[0].whole = centers.base, centers.bias
    for part in range(1, 4):
        total[part].real, total[part].whole = splat(0), splat_i(0)
    for j in range(0, n_words - 3, 4):
        for part in range(4):
            add_product(
                &total[part], words_of(centers) + j + part, row, (j + part) * LANES, False,
                precision,
            )
    for j in range(n_words - n_words % 4, n_words):
        add_product(&total[0], words_of(centers) + j, row, j * LANES, False, precision)
    for part in range(1, 4):
        total[0].real += total[part].real
        total[0].whole = wrapping_add(total[0].whole, total[part].whole)
    cdef vf score = score_of(
        &total[0], lane_of(&rows.step, lane), centers.step, centers.base, precision
    )
    for j in range(n_words, n_words + 2 * n_dominant, 2):
        score = add_dominant(
            score, words_of(centers) + j, lane_of(row, j * LANES), lane_of(row, (j + 1) * LANES)
        )
    return score
