"""Exact k-means++ on a source that is read in passes.

One pass draws a pool of proposals in proportion to weight x D^2. The sampler then takes them in
turn, and rejects as it does in memory, until the centres are complete or the pool is used up.
"""

import numpy as np

from .._data.memory import Data, rows_like
from .._data.source import Source
from .._kernels.seeding.greedy import default_trials
from .._kernels.seeding.rejection import Sampler
from .._ops.dispatch import make_search
from .._ops.distinct import check_underflow
from .._ops.draws import draw_by_distance, one_row
from .._util.options import later_seed
from .._util.types import Array
from .kmeans_plusplus import choose_drawer

# A larger pool lasts for more centres, but takes memory, and on Dask also traffic.
POOL_BYTES, MAX_POOL_DRAWS = 32 << 20, 1 << 18
MIN_DRAWS_PER_CENTER, MIN_POOL_DRAWS, DRAWS_PER_TRIAL = 16, 1024, 4
SCORED_EVERY = 4  # one proposal in this many is set aside to score greedy candidates on


def plusplus_in_passes(
    source: Source, k: int, seed: int, trials: int | None = None, given: Array | None = None
) -> tuple[Array, Array, int]:
    """As `plusplus`."""
    n_given = found = 0 if given is None else len(given)
    k += n_given
    centers, indices = np.empty((k, source.d), source.dtype), np.empty(k, np.intp)
    any_row = one_row(source, seed)
    if given is None:
        centers[:1], indices[:1], found = any_row.rows, any_row.indices, 1
    else:
        centers[:found] = given
    most = min(POOL_BYTES // centers[0].nbytes, MAX_POOL_DRAWS)
    # A pool serves at least one centre's trials. It need not hold those of all the centres.
    wanted = DRAWS_PER_TRIAL * (trials or 0)
    size = max(
        min(max(wanted * k, source.n), most), wanted, MIN_DRAWS_PER_CENTER * k, MIN_POOL_DRAWS
    )
    if trials is None and size < DRAWS_PER_TRIAL * k * default_trials(k):
        trials = size // (DRAWS_PER_TRIAL * k)
    batches = [Data(centers[:found])]
    while True:
        seed = later_seed(seed, len(batches))
        draws = draw_by_distance(source, batches, size, seed)
        if not draws.total or found == k:
            break
        if not (drawn := draws.finish()):
            continue
        picked, envelopes, places = drawn
        assert picked.rows is not None
        # The proposals must not depend on the choices made, so others do the scoring.
        n_scored = len(places) // SCORED_EVERY + 1 if trials != 1 else 0
        weights, scored = np.full(len(places), float(not n_scored)), envelopes[places[:n_scored]]
        weights[:n_scored] = scored.min(initial=np.inf) / scored
        pool = rows_like(source, picked.rows).subset(places, weights)
        chosen = np.empty(k, np.intp)
        sampler = Sampler(make_search(pool, centers), chosen, seed, found)
        sampler.propose_from(envelopes[places], n_scored)
        before, found = found, choose_drawer(pool, sampler, k, trials).draw_until(k)
        indices[before:found] = picked.indices[places[chosen[before:found]]]
        if source.progress:
            source.progress.count("seeding", found, k)
        if found == k:
            break
        if found > before:
            batches.append(Data(centers[before:found]))
        del draws, drawn, picked, pool, sampler
    source.forget()
    check_underflow(source, centers[:found], found, k)
    centers[found:], indices[found:] = any_row.rows, any_row.indices
    return centers[n_given:], indices[n_given:], found - n_given
