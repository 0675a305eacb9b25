"""Intelligent k-means: Mirkin (2005), *Clustering for Data Mining*.

It peels clusters off the data one at a time. Each starts at the remaining row that is farthest from
the overall mean, and takes the rows that are nearer to it than to that mean. Mirkin calls such a
cluster an anomalous pattern.
"""

import numpy as np

from .._data.memory import Data
from .._ops.dispatch import choose_strategy
from .._ops.passes import add_up, nearest, overall_mean
from .._util.types import Array
from .furthest_first import extend

# Without structure, every row may be a pattern of its own. The search ends after this many.
PATTERNS_PER_CENTER, MIN_PATTERNS = 3, 32
MAX_STEPS = 100


def intelligent(data: Data, k: int, seed: int) -> Array:
    """The centres of the k patterns with most weight. If there are fewer, far rows are added."""
    origin = overall_mean(data)[0]
    left = data.present_rows()
    reach = nearest(data, origin)[1][left]
    patterns: list[tuple[float, int, Array]] = []  # minus the weight, the number, the centre
    for number in range(max(PATTERNS_PER_CENTER * k, MIN_PATTERNS)):
        if not len(left):
            break
        furthest = np.array([reach.argmax()])
        if not reach[furthest]:  # the rest lie on the origin
            patterns.append((-float(data.weights_of(left).sum()), number, origin[0]))
            break
        rest = data.subset(left)
        center, members = _pattern(rest, np.concatenate([origin, rest.take(furthest)]))
        patterns.append((-float(data.weights_of(left[members]).sum()), number, center))
        patterns[:] = sorted(patterns)[:k]
        members[furthest] = True  # even if the pattern has moved away from it
        left, reach = left[~members], reach[~members]
    return extend(data, np.array([center for *_, center in sorted(patterns)[:k]]), k)


def _pattern(data: Data, start: Array) -> tuple[Array, Array]:
    """Two-means in which the first centre stays. Returns the second, and which rows it has."""
    strategy = choose_strategy(data, 2)
    pair = strategy.search.center_array
    pair[...] = start
    strategy.relabel()
    members = strategy.row_labels() - 1  # the first centre's rows are left out of the sums
    sums = add_up(data, pair[1:], members)
    for _ in range(MAX_STEPS):
        if not sums.move_centers():
            break
        strategy.relabel()
        sums.search.reload()
        np.subtract(strategy.row_labels(), 1, out=members)
        sums.follow(members)
    return pair[1], members == 0
