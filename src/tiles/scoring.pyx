"""Runs the microkernels across all the centres, for TILE_PANELS panels of rows at a time.

`score_centers` stores every score, and `rank_centers` keeps each row's two least. Both branch on
the precision only to pass it as a constant, so that each precision gets its own compiled loops.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..core.simd cimport (
    LANES, TILE_WIDTH, as_float, as_int, ceil_div, choose_i, lane_numbers, less, min_lane,
    prefetch_ragged, splat, splat_i, transpose, vf,
)
from .error_bounds cimport PackedCenters, panel_at
from .microkernels cimport TILE_PANELS, lane_tile, panel_tile
from .packing cimport BYTES, FLOATS, SHORTS, Panel, Precision
from .ranking cimport Ranking, add_to_ranking, clear_ranking, finish_ranking, keep_two_least


cdef inline void rank_tile(
    const vf* scores, int lane, int width, vf* best, vf* second
) noexcept nogil:
    """Update `best` and `second`. A score's last bits are replaced by its centre's lane number.

    The minimum then says which centre it came from, at no further cost.
    """
    cdef vf score
    cdef int c, p
    for c in range(width):
        for p in range(TILE_PANELS):
            score = as_float(
                as_int(scores[c * TILE_PANELS + p]) & splat_i(-LANES) | splat_i(lane + c)
            )
            keep_two_least(&best[p], &second[p], score)


cdef inline void run_panel(
    const Panel* const* rows, const Panel* centers, int count, Py_ssize_t n_words, int n_dominant,
    Precision precision, bint ranking, vf* out, vf* second,
) noexcept nogil:
    """Score the first `count` centres of a panel, and perhaps one more, into `out`.

    When ranking, `out` and `second` get only the two least scores.
    """
    cdef vf tile[8 * TILE_PANELS]
    cdef int lane, done = 0
    for lane from 0 <= lane < LANES by TILE_WIDTH:
        if lane + TILE_WIDTH > count + 1:
            break
        done = lane + TILE_WIDTH
        panel_tile(
            rows, centers, lane, TILE_WIDTH, n_words, n_dominant, precision,
            &tile[0] if ranking else out + lane * TILE_PANELS,
        )
        if ranking:
            rank_tile(tile, lane, TILE_WIDTH, out, second)
    for lane from done <= lane < count by 2:
        panel_tile(
            rows, centers, lane, 2, n_words, n_dominant, precision,
            &tile[0] if ranking else out + lane * TILE_PANELS,
        )
        if ranking:
            rank_tile(tile, lane, 2, out, second)


cdef void score_centers(
    const PackedCenters* tier, const Panel* const* rows, Py_ssize_t first, Py_ssize_t count,
    vf* scores,
) noexcept nogil:
    """Write scores[centre * TILE_PANELS + panel] for `count` centres, rounded up to even.

    They start at `first`, which must be a multiple of LANES.
    """
    cdef const Panel* panels[TILE_PANELS]
    cdef const Panel* centers
    cdef Py_ssize_t done, n_words = tier.n_words
    cdef int p, size, n_dominant = tier.n_dominant
    for p in range(TILE_PANELS):
        panels[p] = rows[p]
    for done from 0 <= done < count by LANES:
        centers = panel_at(tier, tier.panels, <size_t>(first + done) // LANES)
        size = min(count - done, <Py_ssize_t>LANES)
        if tier.precision == BYTES:
            run_panel(panels, centers, size, n_words, n_dominant, BYTES, False, scores, NULL)
        elif tier.precision == SHORTS:
            run_panel(panels, centers, size, n_words, n_dominant, SHORTS, False, scores, NULL)
        else:
            run_panel(panels, centers, size, n_words, n_dominant, FLOATS, False, scores, NULL)
        scores += LANES * TILE_PANELS


cdef inline void rank_panels(
    const PackedCenters* tier, const Panel* const* rows, Py_ssize_t first, Py_ssize_t end,
    int n_dominant, Precision precision, vf* minima, Ranking* ranks, Prefetch* ahead,
) noexcept nogil:
    cdef const Panel* panels[TILE_PANELS]
    cdef vf best[TILE_PANELS]
    cdef vf second[TILE_PANELS]
    cdef Py_ssize_t q
    cdef int p, _
    for p in range(TILE_PANELS):
        panels[p] = rows[p]
        ranks[p].best = second[p] = splat(INFINITY)
        ranks[p].place = splat_i(0)
    while first < end:
        q = <size_t>first // LANES
        if ahead:
            for _ in range(min(ahead.pace, <int>(ahead.end - ahead.row))):
                prefetch_ragged(ahead.row[0], ahead.row_bytes)
                ahead.row += 1
        for p in range(TILE_PANELS):
            best[p] = splat(INFINITY)
        run_panel(
            panels, panel_at(tier, tier.panels, q), min(end - first, <Py_ssize_t>LANES),
            tier.n_words, n_dominant, precision, True, best, second,
        )
        for p in range(TILE_PANELS):
            minima[q * TILE_PANELS + p] = best[p]
            ranks[p].place = choose_i(less(best[p], ranks[p].best), splat_i(first), ranks[p].place)
            keep_two_least(&ranks[p].best, &second[p], best[p])
        first += LANES
    for p in range(TILE_PANELS):
        ranks[p].second = second[p]
        ranks[p].place |= as_int(ranks[p].best) & splat_i(LANES - 1)


cdef inline void rank_by_precision(
    const PackedCenters* tier, const Panel* const* rows, int n_panels, Py_ssize_t first,
    Py_ssize_t end, int n_dominant, vf* minima, Ranking* ranks, Prefetch* ahead,
) noexcept nogil:
    cdef int p
    if tier.precision == BYTES:
        for p from 0 <= p < n_panels by TILE_PANELS:
            rank_panels(tier, rows + p, first, end, n_dominant, BYTES, minima, ranks + p, ahead)
    elif tier.precision == SHORTS:
        for p from 0 <= p < n_panels by TILE_PANELS:
            rank_panels(tier, rows + p, first, end, n_dominant, SHORTS, minima, ranks + p, ahead)
    else:
        for p from 0 <= p < n_panels by TILE_PANELS:
            rank_panels(tier, rows + p, first, end, n_dominant, FLOATS, minima, ranks + p, ahead)


cdef void rank_centers(
    const PackedCenters* tier, const Panel* const* rows, int n_panels, Py_ssize_t first,
    Py_ssize_t end, vf* minima, Ranking* ranks, Prefetch* ahead,
) noexcept nogil:
    """Write to `ranks` the ranking of the centres from `first` to `end`, for each panel of rows.

    `first` must be a multiple of LANES, and `n_panels` of TILE_PANELS. For panel p of the last tile
    of rows, minima[q * TILE_PANELS + p] also gets the least scores within panel q of the centres.
    """
    cdef PackedCenters own = tier[0]
    if own.n_dominant:
        rank_by_precision(&own, rows, n_panels, first, end, own.n_dominant, minima, ranks, ahead)
    else:  # the constant keeps the scores in registers
        rank_by_precision(&own, rows, n_panels, first, end, 0, minima, ranks, ahead)


cdef inline void rank_lane(
    const PackedCenters* tier, const Panel* rows, int lane, Py_ssize_t first, Py_ssize_t end,
    Precision precision, vf* minima, Ranking* rank,
) noexcept nogil:
    cdef Ranking lanes
    cdef vf scores
    cdef Py_ssize_t q
    clear_ranking(&lanes)
    for q in range(first // LANES, ceil_div(end, LANES)):
        scores = lane_tile(
            rows, lane, panel_at(tier, tier.panels, q), tier.n_words, tier.n_dominant, precision
        )
        (<float*>(minima + q * TILE_PANELS))[lane] = min_lane(scores)
        add_to_ranking(&lanes, scores, lane_numbers() + splat_i(q * LANES))
    (<int32_t*>&rank.place)[lane] = finish_ranking(
        &lanes, <float*>&rank.best + lane, <float*>&rank.second + lane
    )


cdef void rank_few_rows(
    const PackedCenters* tier, const Panel* rows, int count, Py_ssize_t first, Py_ssize_t end,
    vf* minima, Ranking* rank,
) noexcept nogil:
    """Like `rank_centers`, for the first `count` rows of one panel, which would not fill a tile."""
    cdef PackedCenters own = tier[0]
    cdef Py_ssize_t q
    cdef int lane
    clear_ranking(rank)
    for q in range(first // LANES, ceil_div(end, LANES)):
        minima[q * TILE_PANELS] = splat(INFINITY)
    for lane in range(count):
        if own.precision == BYTES:
            rank_lane(&own, rows, lane, first, end, BYTES, minima, rank)
        elif own.precision == SHORTS:
            rank_lane(&own, rows, lane, first, end, SHORTS, minima, rank)
        else:
            rank_lane(&own, rows, lane, first, end, FLOATS, minima, rank)


cdef vf score_lane(
    const PackedCenters* tier, const Panel* rows, int lane, Py_ssize_t panel
) noexcept nogil:
    """The scores of one row against a panel of centres."""
    cdef const Panel* centers = panel_at(tier, tier.panels, panel)
    if tier.precision == BYTES:
        return lane_tile(rows, lane, centers, tier.n_words, tier.n_dominant, BYTES)
    if tier.precision == SHORTS:
        return lane_tile(rows, lane, centers, tier.n_words, tier.n_dominant, SHORTS)
    return lane_tile(rows, lane, centers, tier.n_words, tier.n_dominant, FLOATS)


cdef void score_few_rows(
    const PackedCenters* tier, const Panel* rows, int count, Py_ssize_t k, vf* scores
) noexcept nogil:
    """Like `score_centers`, for the first `count` rows of one panel. It writes whole panels."""
    cdef vf square[LANES]
    cdef Py_ssize_t q
    cdef int lane
    for q in range(ceil_div(k, LANES)):
        for lane in range(LANES):
            square[lane] = score_lane(tier, rows, lane, q) if lane < count else square[0]
        transpose(square)
        for lane in range(LANES):
            scores[(q * LANES + lane) * TILE_PANELS] = square[lane]
