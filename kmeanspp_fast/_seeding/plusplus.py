"""Arthur and Vassilvitskii (2007), *k-means++: The Advantages of Careful Seeding*."""

import numpy as np

from .._data import Data
from .._kernels.assign import TileSearch
from .._kernels.greedy import most_trials
from .._kernels.greedy_tiles import TileGreedy
from .._kernels.seeding import Sampler
from .._types import Array

# Scoring in 8 bits pays for packing the sample from about here.
LEAST_INTEGER_COLUMNS = 24
LEAST_INTEGER_CENTERS = 64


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
        integers = data.d >= LEAST_INTEGER_COLUMNS and k >= LEAST_INTEGER_CENTERS
        found = TileGreedy(sampler, candidates, trials, integers).draw_all()
    data.check(search)
    if found < k:
        # Every row now equals a centre. Unused rows keep the indices distinct while they last.
        present = data.present_rows()
        unused = np.setdiff1d(present[:k], indices[:found], assume_unique=True)
        indices[found:] = np.resize(np.concatenate([unused, indices[:found]]), k - found)
        centers[found:] = data.take(indices[found:])
    return centers, indices, found
