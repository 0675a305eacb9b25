"""Distance tiles: no threads, no allocation.

A tile computes scores: base(c) - x.c for a packed row x and centre c, where base(c) is a shade
under |c|^2 / 2. margins.pxd turns scores into bounds on distances. `integer` and the tile's
shape must be constants at each call, so that the loops unroll and the sums stay in registers.
"""

from libc.stdint cimport int32_t

from .frame cimport Panel, words_of
from .simd cimport (
    LANES, as_float, as_int, dot4, minimum, mul_sub, splat, splat_i, to_float, vf,
)

cdef enum:
    TILE_PANELS = 3  # panels of rows in a tile


cdef inline vf lane_of(const void* vector, Py_ssize_t lane) noexcept nogil:
    """One word, from any lane, in all lanes."""
    return as_float(splat_i((<const int32_t*>vector)[lane]))


cdef inline vf accumulate(vf total, vf row, vf center, bint integer) noexcept nogil:
    if integer:
        return as_float(dot4(as_int(total), as_int(row), as_int(center)))
    return mul_sub(row, center, total)


cdef inline vf integer_score(vf total, vf row_step, vf center_step, vf base) noexcept nogil:
    return mul_sub(to_float(as_int(total)) * row_step, center_step, base)


cdef inline void panel_tile(
    const Panel* const* rows, const Panel* centers, int lane, int width, Py_ssize_t n_words,
    bint integer, vf* scores, vf* least,
) noexcept nogil:
    """Panels of rows, one row a lane, against `width` centres of a panel from `lane` on.

    Writes scores[c * TILE_PANELS + p], and lowers least[p] to them.
    """
    cdef vf total[8][TILE_PANELS]
    cdef vf row[TILE_PANELS]
    cdef vf center
    cdef Py_ssize_t j
    cdef int c, p
    for c in range(width):
        for p in range(TILE_PANELS):
            total[c][p] = lane_of(<void*>&centers.bias if integer else <void*>&centers.base, lane + c)
    for j in range(n_words):
        for p in range(TILE_PANELS):
            row[p] = words_of(rows[p])[j]
        for c in range(width):
            center = lane_of(words_of(centers), j * LANES + lane + c)
            for p in range(TILE_PANELS):
                total[c][p] = accumulate(total[c][p], row[p], center, integer)
    for c in range(width):
        for p in range(TILE_PANELS):
            if integer:
                total[c][p] = integer_score(
                    total[c][p], rows[p].step, lane_of(&centers.step, lane + c),
                    lane_of(&centers.base, lane + c),
                )
            scores[c * TILE_PANELS + p] = total[c][p]
            least[p] = minimum(least[p], total[c][p])


cdef inline void gathered_tile(
    const int32_t* const* rows, const float* row_steps, int height, const Panel* first,
    const Panel* second, Py_ssize_t n_words, bint integer, vf* scores,
) noexcept nogil:
    """`height` rows, each with its words contiguous, against two panels, one centre a lane.

    Writes scores[2 * r + panel].
    """
    cdef vf total[8][2]
    cdef vf row
    cdef const Panel* panels[2]
    cdef Py_ssize_t j
    cdef int r, p
    panels[0], panels[1] = first, second
    for r in range(height):
        for p in range(2):
            total[r][p] = as_float(panels[p].bias) if integer else panels[p].base
    for j in range(n_words):
        for r in range(height):
            row = lane_of(rows[r], j)
            for p in range(2):
                total[r][p] = accumulate(total[r][p], row, words_of(panels[p])[j], integer)
    for r in range(height):
        for p in range(2):
            if integer:
                total[r][p] = integer_score(
                    total[r][p], splat(row_steps[r]), panels[p].step, panels[p].base
                )
            scores[2 * r + p] = total[r][p]
