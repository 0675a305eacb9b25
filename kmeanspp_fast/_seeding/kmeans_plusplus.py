"""Arthur and Vassilvitskii (2007), *k-means++: The Advantages of Careful Seeding*."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._kernels.search.nearest import Search
from .._kernels.seeding.greedy import Greedy, default_trials
from .._kernels.seeding.greedy_rows import RowGreedy
from .._kernels.seeding.greedy_tiles import TileGreedy
from .._kernels.seeding.rejection import Sampler
from .._ops.dispatch import ROWS_PER_CENTER, greedy_scoring, make_search
from .._ops.distinct import check_underflow
from .._util.options import check_count
from .._util.types import Array

MAX_TRIALS, MAX_TRIAL_BYTES = 1 << 16, 256 << 20  # a step holds all its trials as dense rows
TICKS = 50  # of a progress bar

# Makes a search for some centres, under a distance other than the data's own.
type SearchMaker = Callable[[Array], Search]


def check_trials(trials: Any, source: Source) -> int:
    count = check_count(trials, "n_local_trials", most=MAX_TRIALS)
    most = max(MAX_TRIAL_BYTES // (source.d * source.dtype.itemsize), default_trials(source.n))
    if count > most:
        raise ValueError(
            f"n_local_trials must be at most {most:,} for rows of {source.d:,} columns, "
            f"but is {count:,}"
        )
    return count


def plusplus(
    data: Data,
    k: int,
    seed: int,
    trials: int | None = None,
    given: Array | None = None,
    search_for: SearchMaker | None = None,
    rows_per_center: int | None = None,
) -> tuple[Array, Array, int]:
    """Centres, their rows' indices, and how many of them are distinct.

    They follow the `given` centres, which are not returned.
    """
    n_given = 0 if given is None else len(given)
    k += n_given
    centers, indices = np.empty((k, data.d), data.dtype), np.empty(k, np.intp)
    if given is not None:
        centers[:n_given] = given
    search = search_for(centers) if search_for else make_search(data, centers)
    sampler = Sampler(search, indices, seed, n_given)
    drawer = choose_drawer(data, sampler, k, trials, search_for, rows_per_center)
    if data.progress:
        for count in range(1, k, -(-k // TICKS)):
            data.progress.count("seeding", drawer.draw_until(count), k)
            if not search.finite:
                break
    found = drawer.draw_until(k)
    data.check(search)
    if found < k:
        check_underflow(data, centers[:found], found, k)
        # Every row now equals a centre. Unused rows keep the indices distinct while they last.
        used = indices[n_given:found]
        unused = np.setdiff1d(data.present_rows()[:k], used, assume_unique=True)
        indices[found:] = np.resize(np.concatenate([unused, used]), k - found)
        centers[found:] = data.take(indices[found:])
    if n_given:
        return centers[n_given:].copy(), indices[n_given:].copy(), found - n_given
    return centers, indices, found


def choose_drawer(
    data: Data,
    sampler: Sampler,
    k: int,
    trials: int | None,
    search_for: SearchMaker | None = None,
    rows_per_center: int | None = None,
) -> Sampler | Greedy:
    if trials == 1 or k == 1:
        return sampler
    if search_for:
        return RowGreedy(sampler, trials, ROWS_PER_CENTER, search_for)
    scoring = greedy_scoring(data, k)
    rows_per_center = rows_per_center or scoring.rows_per_center
    if data.is_sparse:
        return RowGreedy(sampler, trials, rows_per_center)
    return TileGreedy(sampler, trials, rows_per_center, scoring.bits, scoring.divides)
