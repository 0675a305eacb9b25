"""`effort="fast"`: cheap seeds and few steps, on a sample where that pays."""

from collections.abc import Callable

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._ops.passes import inertia_of, label_and_cost, label_and_moments
from .._seeding import Method, is_plusplus, seeding_method
from .._seeding.kmeans_plusplus import plusplus
from .._util.result import Solution
from .._util.types import Array
from .coreset import importance_sample, plain_sample, resample
from .plan import Fit, Plan, best_start, labelled, make_refiner, refine

# Fitting a sample raises the inertia by about k / size, so it needs so many rows for each centre.
MIN_ROWS_PER_CENTER, MAX_ROWS_PER_CENTER, MIN_ROWS = 128, 512, 4096
# Fitting the first of these shares of the rows takes about as long as labelling them all. A sample
# larger than the second saves too little.
FREE_SHARE, MAX_SHARE = 1 / 20, 0.3
MAX_STEPS = 25
MIN_FALL = 2e-3  # a step that lowers the inertia by less is the last; on a sample, by half this
MAX_NARROW_COLUMNS, NARROW_FALL = 12, 7e-4  # in few columns, later steps still gain much in all
# Beyond a few centres, greedy seeding would take as long as the steps, so it makes fewer trials.
FEW_CENTERS, TRIALS, SCORED_ROWS_PER_CENTER = 64, 3, 4
# A plain sample will not do if its estimate of the inertia has a larger relative error than this,
# which means that a few far rows hold much of it. The sample is then drawn again, by importance.
MAX_SAMPLING_ERROR = 0.035
HEAVY_TAIL_GROWTH = 4  # of that second sample, within FREE_SHARE
# In so few columns, steps are cheap, and centres reach a long tail only by many small gains.
FEW_COLUMNS, PATIENT_STEPS, PATIENT_FALL = 3, 100, 1e-4


def fit_fast(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    free_size = int(FREE_SHARE * source.n)
    size = max(min(free_size, MAX_ROWS_PER_CENTER * k), MIN_ROWS_PER_CENTER * k, MIN_ROWS)
    min_fall = MIN_FALL if source.given_d > MAX_NARROW_COLUMNS else NARROW_FALL
    data = source.in_memory
    if data and size >= MAX_SHARE * source.n:
        method, plan = _seeding(plan, data), hurried(plan, min_fall)
        return best_start(method, source, source, k, plan, seed, plan.algorithm)

    given_starts: dict[int, Array] = {}  # from the user, by seed

    def given_start(_: Source, k: int, seed: int) -> Array:
        if seed not in given_starts:
            given_starts[seed] = seeding_method(plan.init, source)(source, k, seed)
        return given_starts[seed].copy()

    def fit_sample(sample: Data, patient: bool) -> Solution:
        method = _seeding(plan, sample) if isinstance(plan.init, str) else given_start
        if patient:
            steps = hurried(plan, PATIENT_FALL, PATIENT_STEPS)
        else:
            steps = hurried(plan, min_fall / 2)
        return best_start(method, sample, sample, k, steps, seed, "sample").result

    if data:
        larger = max(min(HEAVY_TAIL_GROWTH * size, free_size), size)
        fit = _fit_in_memory(data, k, plan, seed, (size, larger), fit_sample)
    else:
        sample = importance_sample(source, k, seed, size, MIN_ROWS_PER_CENTER)
        fit = _label_all(source, fit_sample(sample, source.d <= FEW_COLUMNS), plan)
    for start in given_starts.values():  # a sample can lead away from centres that suit all rows
        if inertia_of(source, start) < fit.result.inertia * source.metric.unit:
            one_step = plan._replace(max_iter=0 if plan.stopped else 1)
            fit = refine(make_refiner(source, k), start, one_step, plan.watch("lloyd"))
    return fit


def hurried(plan: Plan, least_fall: float, most_steps: int = MAX_STEPS) -> Plan:
    return plan._replace(max_iter=min(plan.max_iter, most_steps), least_fall=least_fall)


def _fit_in_memory(
    data: Data,
    k: int,
    plan: Plan,
    seed: int,
    sizes: tuple[int, int],
    fit_sample: Callable[[Data, bool], Solution],
) -> Fit:
    """`sizes` are those of the plain sample, and of the one by importance that may follow."""
    sample, total_weight = plain_sample(data, k, sizes[0], seed)
    rough, distances = fit_sample(sample, data.d == 1), np.empty(data.n)
    # The pass that labels all rows also shows how important each one is.
    labels, cost, squares = label_and_moments(data, rough.centers, distances)
    if cost and _has_heavy_tail(cost, squares, total_weight, sizes[0]) and not plan.stopped:
        sample = resample(
            data, sample, total_weight, rough.centers, sizes[1], seed, (labels, distances)
        )
        second = fit_sample(sample, data.d <= FEW_COLUMNS)
        second_labels, second_cost = label_and_cost(data, second.centers, distances)
        if second_cost < cost:
            rough, labels, cost = second, second_labels, second_cost
        else:  # the sampling has used up the first distances
            label_and_cost(data, rough.centers, distances)
    done = labelled(data, rough.centers, labels, distances, cost)
    if done.n_filled < k and cost:
        return _label_all(data, rough, plan)
    return done.with_fields(n_iter=rough.n_iter)


def _has_heavy_tail(cost: float, squares: float, total_weight: float, size: int) -> bool:
    """Also true at scales where `squares`, the distances' second moment, leaves float64's range."""
    relative_variance = squares / cost * total_weight / cost - 1
    return not -0.5 < relative_variance < size * MAX_SAMPLING_ERROR**2


def _seeding(plan: Plan, rows: Data) -> Method:
    if is_plusplus(plan.init) and plan.trials is None:
        return _cheap_plusplus
    return seeding_method(plan.init, rows, plan.trials)


def _cheap_plusplus(data: Data, k: int, seed: int) -> Array:
    return plusplus(
        data, k, seed, None if k <= FEW_CENTERS else TRIALS, rows_per_center=SCORED_ROWS_PER_CENTER
    )[0]


def _label_all(source: Source, rough: Solution, plan: Plan) -> Fit:
    """Steps on all rows follow only if a sample's centres leave a cluster empty."""
    refiner = make_refiner(source, len(rough.centers))
    fit = refine(refiner, rough.centers, plan._replace(max_iter=0), None)
    if fit.n_filled < len(rough.centers) and fit.result.inertia:
        fit = refine(refiner, rough.centers, hurried(plan, MIN_FALL), plan.watch("lloyd"))
    return fit.with_fields(n_iter=rough.n_iter + fit.result.n_iter)
