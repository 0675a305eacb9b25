"""A row's lane of an integer panel, stored by itself so that it need not be packed again.

It is the row's words, and then its norm, step and radius.
"""

from .frame cimport Panel, length_for, words_of
from .simd cimport LANES, load, prefetch, store, store_first, transpose, vf

cdef enum:
    EXTRA_WORDS = 3


cdef inline void keep_panel(
    Panel* panel, Py_ssize_t n_words, const char* const* kept
) noexcept nogil:
    """The panel has room for EXTRA_WORDS more."""
    cdef vf* words = words_of(panel)
    cdef vf square[LANES]
    cdef Py_ssize_t j, size = n_words + EXTRA_WORDS
    cdef int lane
    words[n_words], words[n_words + 1], words[n_words + 2] = panel.norm, panel.step, panel.radius
    for j from 0 <= j < size by LANES:
        for lane in range(LANES):
            square[lane] = words[min(j + lane, size - 1)]
        transpose(square)
        for lane in range(LANES):
            if j + LANES <= size:
                store(<float*>kept[lane] + j, square[lane])
            else:
                store_first(<float*>kept[lane] + j, square[lane], size - j)


cdef inline void restore_panel(
    const char* const* kept, const char* const* ahead, Py_ssize_t n_words, Panel* panel
) noexcept nogil:
    """Reads, and writes, up to a whole vector's worth of words more than it needs."""
    cdef vf* words = words_of(panel)
    cdef vf square[LANES]
    cdef Py_ssize_t j
    cdef int lane
    for j from 0 <= j < n_words + EXTRA_WORDS by LANES:
        for lane in range(LANES):
            prefetch(<const float*>ahead[lane] + j)
            square[lane] = load(<const float*>kept[lane] + j)
        transpose(square)
        for lane in range(LANES):
            words[j + lane] = square[lane]
    for lane in range(LANES):
        prefetch(<const float*>ahead[lane] + n_words + EXTRA_WORDS - 1)
    panel.norm, panel.step, panel.radius = words[n_words], words[n_words + 1], words[n_words + 2]
    panel.length = length_for(panel.norm)
