"""Arthur and Vassilvitskii (2007), *k-means++: The Advantages of Careful Seeding*."""

import numpy as np

from .._data import DENSE_SHARE, Data
from .._kernels.greedy import most_trials
from .._kernels.greedy_tiles import TileGreedy
from .._kernels.seeding import Sampler
from .._kernels.sparse_greedy import SparseGreedy
from .._types import Array

MOST_TRIALS = 1 << 16
# Scoring in integers pays for rounding the sample from about here.
LEAST_SHORT_COLUMNS, LEAST_BYTE_COLUMNS = 7, 24
LEAST_INTEGER_CENTERS = 64
PROBED_ROWS = 32


def plusplus(data: Data, k: int, seed: int, trials: int | None = None) -> tuple[Array, Array, int]:
    """Centres, their rows' indices, and how many of them are distinct."""
    centers = np.empty((k, data.d), data.dtype)
    indices = np.empty(k, np.intp)
    search = data.search(centers)
    sampler = Sampler(search, indices, seed)
    if trials == 1 or k == 1:
        found = sampler.draw_all()
    else:
        candidates = np.empty(((trials or most_trials(k)) + 1, data.d), data.dtype)
        if data.is_sparse:
            found = SparseGreedy(sampler, candidates, trials).draw_all()
        else:
            found = TileGreedy(sampler, candidates, trials, _score_bits(data, k)).draw_all()
    data.check(search)
    if found < k:
        data.check_underflow(centers[:found], found, k)
        # Every row now equals a centre. Unused rows keep the indices distinct while they last.
        present = data.present_rows()
        unused = np.setdiff1d(present[:k], indices[:found], assume_unique=True)
        indices[found:] = np.resize(np.concatenate([unused, indices[:found]]), k - found)
        centers[found:] = data.take(indices[found:])
    return centers, indices, found


def _score_bits(data: Data, k: int) -> int:
    """Rows that are mostly zeros keep to floats, and so get the seeds of their sparse form."""
    if data.d < LEAST_SHORT_COLUMNS or k < LEAST_INTEGER_CENTERS:
        return 32
    rows = data.take(np.arange(PROBED_ROWS) * data.n // PROBED_ROWS)
    if np.count_nonzero(rows) < 1.5 * DENSE_SHARE * rows.size:
        return 32
    return 8 if data.d >= LEAST_BYTE_COLUMNS else 16
