"""Where a fit starts when it has conditions, gaps, categories or another cost."""

import math

import numpy as np

from .._data.centers import as_read
from .._data.memory import Data
from .._data.metrics import EUCLIDEAN
from .._data.source import Source
from .._ops.completing import Embedding, like, take_completed
from .._ops.dispatch import make_cost_search
from .._ops.draws import even_sample
from .._ops.moments import column_moments
from .._ops.passes import check_values, label, label_and_cost, nearest_lists
from .._ops.transport import limits_for
from .._refine.lloyd import Lloyd
from .._refine.variants import GeneralLloyd
from .._seeding import CONTINUING, any_plusplus, is_array, is_plusplus, seeding_method
from .._seeding.given import given_centers
from .._seeding.kmeans_plusplus import plusplus
from .._util.options import check_choice, later_seed
from .._util.types import Array
from .coreset import importance_sample, resample
from .fast import hurried
from .plan import Conditions, Plan, make_refiner, refine

# A start converges on a sample with so many rows for each centre, if that is a small share of all.
ROWS_PER_CENTER, MIN_ROWS, MAX_SHARE = 128, 4096, 1 / 3
SAMPLE_STEPS, SAMPLE_FALL = 50, 3e-4
# Under size limits a step is dear, so samples start smaller and grow. Local minima differ much, so
# the smallest gets several starts: more while its rows x clusters is under the last number.
LIMITED_ROWS_PER_CENTER, GROWTH, LIMITED_FALL = 12, 4, 1e-3
MAX_LIMITED_STARTS, LIMITED_STARTS_WORK = 5, 200_000
# A row's isolation is its distance to the m-th nearest of some random rows, for m up to the last.
LANDMARKS_PER_CENTER, MIN_LANDMARKS, MAX_NEIGHBOURS = 16, 256, 16
SEEDED_ROWS_PER_CENTER = 32
SPARE_CENTERS, COMPLETING_STEPS = 8, 3
MAX_GREEDY_CENTERS = 128  # under Manhattan distance, for which greedy trials are slow


def rough_centers(data: Data, k: int, seed: int, plan: Plan) -> Array:
    """Seeds that have been improved on samples, where that saves time."""
    conditions, rng = plan.conditions or Conditions(), np.random.default_rng(later_seed(seed, -6))
    if conditions.limits is not None:
        return _rough_within_limits(data, k, seed, plan, rng)
    size = max(ROWS_PER_CENTER * k, MIN_ROWS)
    if size > MAX_SHARE * data.n or (data.metric.is_euclidean and not conditions.trim):
        return first_centers(data, k, seed, plan)
    sample = even_sample(data, size, rng)
    if data.n_numeric and not conditions.trim:  # a small, far cluster must not be missed
        rough = _completed_rows(sample, rng.choice(size, k, replace=False))
        sample = resample(data, sample, data.total_weight, rough, size, seed)
    refiner = make_refiner(sample, k, "lloyd", plan.conditions)
    start = first_centers(sample, k, seed, plan)
    return refine(refiner, start, hurried(plan, SAMPLE_FALL, SAMPLE_STEPS), None).result.centers


def _rough_within_limits(
    data: Data, k: int, seed: int, plan: Plan, rng: np.random.Generator
) -> Array:
    assert plan.conditions
    assert plan.conditions.limits is not None
    steps, total = hurried(plan, LIMITED_FALL, SAMPLE_STEPS), data.total_weight
    size = k * max(LIMITED_ROWS_PER_CENTER, min(MIN_ROWS // 8 // k, ROWS_PER_CENTER))
    starts = [first_centers(data, k, seed, plan)]
    if size <= MAX_SHARE * data.n:
        # Seeds that seek out far rows suit loose limits, and seeds drawn by weight tight ones.
        n_more = min(LIMITED_STARTS_WORK // (size * k), MAX_LIMITED_STARTS - 2) + 1
        by_weight = plan._replace(init="random", trials=None)
        starts += [
            first_centers(data, k, later_seed(seed, -20 - i), by_weight) for i in range(n_more)
        ]
        # Sampling each seed's rows in turn gives every region its true share of the weight.
        weights, order = data.weights, label(data, starts[0]).argsort(kind="stable")
        data = data.subset(order)
        data.weights = None if weights is None else weights[order]
    while size <= MAX_SHARE * data.n and not plan.stopped:
        sample = even_sample(data, size, rng)
        limits = limits_for(sample, plan.conditions.limits, total)
        refiner = make_refiner(sample, k, "lloyd", plan.conditions._replace(limits=limits))
        # A cluster that the sample leaves empty may have other rows, and so keeps its centre.
        assert isinstance(refiner, GeneralLloyd)
        refiner.relocates, ends = False, []
        for start in starts:
            cost = refine(refiner, start, steps, None).result.inertia
            centers = refiner.centers.copy()
            if len(starts) > 1:  # the cost without limits shows what the sample has missed
                cost += _cost(data, centers) - _cost(sample, centers)
            ends.append((cost, centers))
        starts, size = [min(ends, key=lambda end: end[0])[1]], size * GROWTH
    return starts[0]


def _cost(data: Data, centers: Array) -> float:
    return label_and_cost(data, centers)[1] * data.weight_unit


def first_centers(source: Source, k: int, seed: int, plan: Plan) -> Array:
    """What `init` gives, after any fixed centres."""
    conditions, init = plan.conditions or Conditions(), plan.init
    fixed = None if conditions.fixed is None else as_read(source, conditions.fixed)
    count, data = k - conditions.n_fixed, source.in_memory
    if plan.trials is not None:
        seeding_method(init, source, plan.trials)  # checks it
    if not count:
        assert fixed is not None
        return fixed
    if is_array(init):
        has_all = len(getattr(init, "centers", init)) != count
        free = given_centers(init, source, k if has_all else count)[-count:]
    elif callable(init):
        free = seeding_method(init, source)(source, count, seed)
    elif not data:
        free = _by_name(source, count, seed, plan, fixed)
    else:
        if conditions.trim and is_plusplus(init):
            data = _dense_core(data, k, conditions.trim, seed)
        if data.metric.skips_gaps:
            free = _by_embedding(data, count, seed, plan, fixed)
        elif data.metric.is_euclidean or is_plusplus(init):
            free = _by_name(data, count, seed, plan, fixed)
        else:
            free = _by_name(data.read_by(EUCLIDEAN), count, seed, plan, fixed)
    return free if fixed is None else np.concatenate([fixed, free])


def _by_name(source: Source, count: int, seed: int, plan: Plan, fixed: Array | None) -> Array:
    init, data = plan.init, source.in_memory
    if data and not data.metric.is_euclidean:
        trials = plan.trials or (None if count <= MAX_GREEDY_CENTERS else 1)
        return plusplus(data, count, seed, trials, fixed, lambda C: make_cost_search(data, C))[0]
    if fixed is None or init == "random":
        return seeding_method(init, source, plan.trials)(source, count, seed)
    check_choice(init, "with fixed, init", ("auto", "k-means++", "random", *CONTINUING))
    if is_plusplus(init):
        return any_plusplus(source, count, seed, plan.trials, fixed)[0]
    return CONTINUING[init](data or importance_sample(source, count, seed), count, seed, fixed)


def _by_embedding(data: Data, count: int, seed: int, plan: Plan, fixed: Array | None) -> Array:
    """Seed the rows as plain numbers. With categories, k-means' steps follow k-means++."""
    size = max(ROWS_PER_CENTER * count, MIN_ROWS)
    if size < MAX_SHARE * data.n and plan.init != "first":  # which bounds the memory
        data = even_sample(data, size, np.random.default_rng(later_seed(seed, -8)))
    embedding = Embedding(data)
    if embedding.had_gaps and is_plusplus(plan.init):
        embedding = Embedding(_completed(data, embedding, count, seed))
    rows = embedding.data
    start = _by_name(rows, count, seed, plan, fixed)
    if is_plusplus(plan.init) and fixed is None and data.metric.n_levels:
        start = Lloyd(rows, count).run(start, SAMPLE_STEPS, 0.0, least_fall=LIMITED_FALL).centers
    return embedding.restore(start)


def _completed(data: Data, embedding: Embedding, k: int, seed: int) -> Data:
    """Each gap gets its centre's value, after a few steps with centres to spare.

    A row that is filled with the columns' means lies between the clusters, where it attracts seeds.
    """
    count = min(2 * k + SPARE_CENTERS, data.n)
    start = embedding.restore(plusplus(embedding.data, count, later_seed(seed, -5), 1)[0])
    result = make_refiner(data, count).run(start, COMPLETING_STEPS, 0.0)
    return like(data, take_completed(data, np.arange(data.n), result.centers[result.labels]))


def _dense_core(data: Data, k: int, share: float, seed: int) -> Data:
    """A sample without its most isolated rows, which k-means++ would otherwise seek out.

    A group counts as isolated if it could be trimmed whole, and is small beside a cluster.
    """
    rng = np.random.default_rng(later_seed(seed, -7))
    size = max(SEEDED_ROWS_PER_CENTER * k, MIN_ROWS)
    sample = data if data.n <= size and data.weights is None else even_sample(data, size, rng)
    n_landmarks = min(max(LANDMARKS_PER_CENTER * k, MIN_LANDMARKS), sample.n)
    chosen = rng.choice(sample.n, n_landmarks, replace=False)
    landmarks = _completed_rows(sample, chosen)
    rank = min(_surely_above(share * n_landmarks) + 1, n_landmarks // (2 * k), MAX_NEIGHBOURS)
    check_values(data)
    isolation = nearest_lists(sample, landmarks, min(max(rank, 2), n_landmarks), True)[1][:, -1]
    n_kept = max(sample.n - _surely_above(share * sample.n), sample.n // 2, k)
    return sample.subset(np.sort(isolation.argsort(kind="stable")[:n_kept]))


def _completed_rows(data: Data, indices: Array) -> Array:
    """With each gap filled by its column's mean, or by the first category."""
    fills = np.zeros(data.d, data.dtype)
    if data.metric.skips_gaps:
        fills[: data.n_numeric] = column_moments(data).means[: data.n_numeric]
    return take_completed(data, indices, fills)


def _surely_above(mean: float) -> int:
    """For a count with a Poisson distribution."""
    return math.ceil(mean + 3 * math.sqrt(mean))
