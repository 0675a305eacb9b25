"""Moving centres of little use, between the steps of a hierarchy."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._data.centers import centers_for
from .._data.memory import Data
from .._ops.passes import add_by_label, nearest_lists, weigh_labels
from .._util.types import Array

# A centre moves to split a cluster of this many times its weight, unless that would cost more than
# this share of that cluster's inertia.
UNEVEN_RATIO, MAX_LOSS_SHARE = 4, 0.5
SPLIT_SHARE = 0.1  # the new centre starts this share of the way from the old to one of its rows
# A cluster whose rows are over this many times as far as is usual may hold several groups. A centre
# goes to one of them if the excess is this many times what its own rows would lose.
LOOSE_RATIO, MIN_GAIN_RATIO = 2, 16
PROBED_ROWS = 4096  # for the usual distance


class Survey(NamedTuple):
    """What a step's lists say of each cluster."""

    weights: Array
    costs: Array
    losses: Array  # what its rows would add to the cost by going to the next in their lists
    some_rows: Array
    far_rows: Array  # over the cluster's mean distance, where it has such a row
    usual_distance: float

    @classmethod
    def of(cls, data: Data, k: int, lists: Array, distances: Array, unit: float) -> Survey:
        """`distances` times `unit` are squared distances."""
        labels, present = lists[:, 0].copy(), data.present_rows()
        weights, least = weigh_labels(data, labels, k), distances[:, 0].astype(np.float64)
        some_rows = np.zeros(k, np.intp)
        some_rows[labels[present]] = present
        with np.errstate(all="ignore"):  # a list may be short, and a cluster empty
            costs = add_by_label(data, labels, least, k)
            seconds = add_by_label(data, labels, distances[:, 1].astype(np.float64), k)
            means: Array = costs / weights
            is_far: Array = least > means[labels]
            far, far_rows = present[is_far[present]], some_rows.copy()
            far_rows[labels[far]] = far
            usual = np.median(least[present[:: len(present) // PROBED_ROWS + 1]])
            return cls(
                weights, costs * unit, (seconds - costs) * unit, some_rows, far_rows, usual * unit
            )


def even_out(data: Data, centers: Array, firsts: Array, survey: Survey) -> Array:
    """In each cell, move light centres beside heavy ones. Returns which clusters that changed."""
    k, weights = len(centers), survey.weights
    cells = np.arange(len(firsts) - 1).repeat(np.diff(firsts))
    light = np.lexsort((weights, cells))
    heavy = light[firsts[cells] + firsts[cells + 1] - 1 - np.arange(k)]
    pays = UNEVEN_RATIO * weights[light] < weights[heavy]
    pays &= survey.losses[light] < MAX_LOSS_SHARE * survey.costs[heavy]
    light, heavy = light[pays], heavy[pays]
    if len(light):
        middles = centers[heavy].astype(np.float64)
        moved = middles + SPLIT_SHARE * (data.take(survey.some_rows[heavy]) - middles)
        centers[light] = centers_for(data.metric, moved.astype(centers.dtype), "centers")
    return np.concatenate([light, heavy])


def reach_missed_groups(
    data: Data, centers: Array, firsts: Array, homes: Array, survey: Survey, busy: Array
) -> Array:
    """Move centres that have a near twin to far rows, in any cell. `busy` ones are left alone.

    It puts the centres in order of their cells again, and returns where each cell's centres start.
    """
    k, weights = len(centers), survey.weights
    gains = survey.costs - LOOSE_RATIO * survey.usual_distance * weights
    if not (gains > 0).any():
        return firsts
    twins, losses = np.arange(k), np.full(k, np.inf)
    for first, end in pairwise(firsts.tolist()):
        if end - first > 1:
            pairs, gaps = nearest_lists(Data(own := centers[first:end]), own, 2, True)
            twins[first:end], losses[first:end] = first + pairs[:, 1], gaps[:, 1]
    losses[np.isfinite(losses)] *= weights[np.isfinite(losses)]
    # Only the lighter of two twins may go, so that every group and every cell keeps a centre.
    ranks = weights.argsort(kind="stable").argsort()
    is_busy = np.isin(np.arange(k), busy)
    losses[(ranks >= ranks[twins]) | is_busy | is_busy[twins] | (gains > 0)] = np.inf
    spare, loose = losses.argsort(kind="stable"), (-gains).argsort(kind="stable")
    pays = MIN_GAIN_RATIO * losses[spare] < gains[loose]
    spare, rows = spare[pays], survey.far_rows[loose[pays]]
    if not len(spare):
        return firsts
    cells = np.arange(len(firsts) - 1).repeat(np.diff(firsts))
    centers[spare], cells[spare] = data.take(rows), homes[rows]
    order = cells.argsort(kind="stable")
    centers[:] = centers[order]
    return cells[order].searchsorted(np.arange(len(firsts)))
