"""k-medoids: a start from k-means, and then swaps that lower the sum of distances."""

import numpy as np

from .._data.memory import Data
from .._ops.completing import like
from .._ops.draws import even_indices
from .._ops.passes import label, weigh_labels
from .._refine.lloyd import BETTER
from .._util.options import later_seed
from .._util.types import Array
from .medoid_starts import Start, choose_start
from .medoid_swaps import (
    Medoids,
    Swaps,
    as_euclidean,
    candidate_work_of,
    fewest_candidates,
    has_coordinates,
    is_pruned,
)
from .plan import Plan

# If even the fewest candidates would take longer, swaps are judged on a sample of the rows.
MAX_SWEEP_WORK, SAMPLED_ROWS_PER_CENTER, MIN_SAMPLED_ROWS = 1.2e9, 100, 10_000


def fit_medoids(data: Data, k: int, plan: Plan, fixed: Array | None, seed: int) -> Medoids:
    """`fixed` are centres as the data reads them, or row numbers for a matrix of distances."""
    n_runs, best = plan.n_init if isinstance(plan.init, str) else 1, None
    work = fewest_candidates(k) * candidate_work_of(data, k)
    size = max(SAMPLED_ROWS_PER_CENTER * k, MIN_SAMPLED_ROWS)
    if is_pruned(data, k):  # which makes up for more rows
        size = max(size, int(data.n * MAX_SWEEP_WORK / work))
    is_sampled = work > MAX_SWEEP_WORK and 2 * size < data.n and plan.effort != "best"
    # All starts share the cells, or else one sample, so that their costs compare.
    judged = (
        even_indices(data, size, np.random.default_rng(seed))
        if is_sampled
        else Swaps(data, k, fixed)
    )
    for run in range(n_runs):
        if plan.progress:
            plan.progress.begin_start(run, n_runs)
        own_seed = later_seed(seed, run)
        start = choose_start(data, k, plan, fixed, own_seed)
        if isinstance(judged, Swaps):
            found = judged.run(start.rows, plan, own_seed, plan.watch("swaps", True))
        else:
            found = _swap_in_sample(data, k, plan, fixed, own_seed, start, judged)
        best = found if best is None or found.cost < best.cost * BETTER else best
        if plan.stopped:
            break
    assert best
    return best


def _swap_in_sample(
    data: Data, k: int, plan: Plan, fixed: Array | None, seed: int, start: Start, sample: Array
) -> Medoids:
    """The start's rows join the sample with next to no weight, unless they are all of a cluster's.

    Otherwise a small cluster that the sample has missed would lose its medoid.
    """
    rows = np.concatenate([start.rows, start.central, sample])
    is_matrix = data.metric.name == "precomputed"
    first = 0
    if is_matrix and fixed is not None:
        rows, fixed, first = np.concatenate([fixed, rows]), np.arange(len(fixed)), len(fixed)
    weights = np.where(np.arange(len(rows)) < len(rows) - len(sample), 1e-9, 1)
    weights *= data.total_weight / len(sample)
    labels = start.labels
    if labels is None and len(start.rows) and has_coordinates(data):
        labels = label(as_euclidean(data), data.take(start.rows))
    if labels is not None:
        own = labels[rows]
        weights *= weigh_labels(data, labels, k)[own] / np.bincount(own, weights)[own]
    part = data.subset(rows, weights)
    part.weight_unit *= data.weight_unit
    if not (is_matrix or data.is_sparse):  # a copy stays in the cache from sweep to sweep
        part = like(part, part.take())
    places = first + np.arange(len(start.rows))
    found = Swaps(part, k, fixed).run(places, plan, seed, plan.watch("sample", True))
    found.indices = np.where(found.indices < 0, -1, rows[found.indices])
    return found
