"""`effort="fast"`: cheap seeds and few steps, on a sample where that pays."""

import numpy as np

from ._data import Data
from ._importance import importance_sample, plain_sample, resample
from ._measure import count_labels, label_and_cost, nearest
from ._plan import Fit, Plan, best_start, make_refiner, refine
from ._result import Clustering
from ._seeding import seeding_method
from ._seeding.plusplus import plusplus
from ._source import Source
from ._types import Array

# A sample costs about k / size of the inertia, and pays only if it leaves most rows out.
LEAST_ROWS_PER_CENTER, MOST_ROWS_PER_CENTER, LEAST_ROWS = 128, 512, 2048
FREE_SHARE, MOST_SHARE = 1 / 20, 0.3  # the first takes about as long as labelling all rows
MOST_STEPS = 25
LEAST_FALL = 2e-3  # a step that lowers the inertia by less is the last; on a sample, by half this
# Greedy seeding takes time with the square of k. Beyond a few centres, it is cut down to this.
FEW_CENTERS, TRIALS, JUDGES_PER_CENTER = 64, 3, 4
# A sample has missed something if rows with this many times its greatest D^2 hold this share of
# the inertia. It is then drawn again, by importance.
BEYOND, MOST_MISSED = 4, 0.03


def fit_fast(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    plan = plan._replace(max_iter=min(plan.max_iter, MOST_STEPS), least_fall=LEAST_FALL)
    size = min(int(FREE_SHARE * source.n), MOST_ROWS_PER_CENTER * k)
    size = max(size, LEAST_ROWS_PER_CENTER * k, LEAST_ROWS)
    if not isinstance(source, Data):
        sample = importance_sample(source, k, seed, size, LEAST_ROWS_PER_CENTER)
        return _label_all(source, _fit_to(source, sample, k, plan, seed).result, plan)
    if size >= MOST_SHARE * source.n:
        return _fit_to(source, source, k, plan, seed)

    # The pass that labels all rows also shows how important each one is.
    sample, total_weight = plain_sample(source, k, size, seed)
    rough, distances = _fit_to(source, sample, k, plan, seed).result, np.empty(source.n)
    labels, cost = label_and_cost(source, rough.centers, distances)
    far = np.flatnonzero(distances > BEYOND * nearest(sample, rough.centers)[1].max())
    missed = (distances[far] * source.weights_of(far)).sum() > MOST_MISSED * cost
    if missed and not plan.stopped:
        sample = resample(
            source, sample, total_weight, rough.centers, size, seed, (labels, distances)
        )
        rough = _fit_to(source, sample, k, plan, seed).result
        labels, cost = label_and_cost(source, rough.centers)
    sizes, n_filled = count_labels(source, labels, k)
    if n_filled < k and cost:
        return _label_all(source, rough, plan)
    inertia = cost * source.weight_unit
    return Fit(Clustering(rough.centers, labels, inertia, sizes, rough.n_iter, False), [], n_filled)


def _fit_to(source: Source, rows: Data, k: int, plan: Plan, seed: int) -> Fit:
    cheap = isinstance(plan.init, str) and plan.init in ("auto", "k-means++")
    method = _cheap_plusplus if cheap else seeding_method(plan.init, rows)
    if rows is source:
        return best_start(method, rows, rows, k, plan, seed, plan.algorithm)
    plan = plan._replace(least_fall=LEAST_FALL / 2)
    return best_start(
        method, source if callable(plan.init) else rows, rows, k, plan, seed, "sample"
    )


def _cheap_plusplus(data: Data, k: int, seed: int) -> Array:
    return plusplus(
        data, k, seed, None if k <= FEW_CENTERS else TRIALS, rows_per_center=JUDGES_PER_CENTER
    )[0]


def _label_all(source: Source, rough: Clustering, plan: Plan) -> Fit:
    """Steps on all rows follow only if a sample's centres leave a cluster empty."""
    refiner = make_refiner(source, len(rough.centers))
    fit = refine(refiner, rough.centers, plan._replace(max_iter=0), None)
    if fit.n_filled < len(rough.centers) and fit.result.inertia:
        fit = refine(refiner, rough.centers, plan, plan.watch("lloyd"))
    return fit.with_fields(n_iter=rough.n_iter + fit.result.n_iter)
