"""Scoring gathered rows against one group of centres."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .frame cimport BYTES, FLOATS, SHORTS, Panel, Precision, Record
from .margins cimport panel_at
from .records cimport Shelf, record_of
from .simd cimport (
    GATHER_HEIGHT, GATHER_SPAN, LANES, choose, equal_i, lane_numbers, minimum, prefetch_bytes, splat,
    splat_i, vf, vi,
)
from .tiles cimport gathered_tile


cdef struct Batch:
    # LANES rows, as they meet a group.
    vf least[LANES]  # each row's least scores
    Panel rows
    vf reach, best
    unsigned close


cdef struct Visit:
    Shelf shelf
    int32_t first_place  # of the group
    const float* reach  # by row
    const int32_t* place  # of each row's own centre, which scores infinity
    vf* scores  # [listed row][panel], unless there is one panel, and `least` has them
    const char* ahead  # memory to prefetch meanwhile
    const char* ahead_end
    Py_ssize_t pace  # its bytes for each tile


cdef inline void score_rows(
    Visit* v, const int32_t* listed, int count, int n_panels, Precision precision, Batch* batches
) noexcept nogil:
    cdef const Record* rows[GATHER_HEIGHT]
    cdef const Panel* panels[GATHER_SPAN]
    cdef vf tile[GATHER_HEIGHT * GATHER_SPAN]
    cdef Batch* batch
    cdef vf* least
    cdef vf score
    cdef vi places
    cdef unsigned base, lane, first_panel = <unsigned>v.first_place // LANES
    cdef int r, p, side
    for base from 0 <= base < <unsigned>count by GATHER_HEIGHT:
        batch, lane = batches + base // LANES, base % LANES
        least = &batch.least[lane]
        if v.ahead < v.ahead_end:
            prefetch_bytes(v.ahead, v.pace)
            v.ahead += v.pace
        for r in range(GATHER_HEIGHT):
            rows[r] = record_of(&v.shelf, listed[base + r])
            (<float*>&batch.rows.norm)[lane + r] = rows[r].norm
            (<float*>&batch.reach)[lane + r] = v.reach[listed[base + r]]
            if precision != FLOATS:
                (<float*>&batch.rows.length)[lane + r] = rows[r].length
                (<float*>&batch.rows.radius)[lane + r] = rows[r].radius
        for p from 0 <= p < n_panels by GATHER_SPAN:
            for side in range(GATHER_SPAN):
                panels[side] = panel_at(&v.shelf.tier, v.shelf.tier.panels, first_panel + p + side)
            gathered_tile(rows, panels, v.shelf.tier.n_words, precision, tile)
            for side in range(GATHER_SPAN):
                places = lane_numbers() + splat_i(v.first_place + (p + side) * LANES)
                for r in range(GATHER_HEIGHT):
                    score = choose(
                        equal_i(places, splat_i(v.place[listed[base + r]])), splat(INFINITY),
                        tile[r * GATHER_SPAN + side],
                    )
                    least[r] = minimum(least[r], score) if p + side else score
                    if n_panels > 1:
                        v.scores[(base + r) * n_panels + p + side] = score


cdef inline void score_visit(
    Visit* v, const int32_t* listed, int count, int n_panels, Batch* batches
) noexcept nogil:
    """Fill in the batches' rows, reach and least scores. `listed` is padded to whole tiles."""
    if v.shelf.tier.precision == BYTES:
        score_rows(v, listed, count, n_panels, BYTES, batches)
    elif v.shelf.tier.precision == SHORTS:
        score_rows(v, listed, count, n_panels, SHORTS, batches)
    else:
        score_rows(v, listed, count, n_panels, FLOATS, batches)
