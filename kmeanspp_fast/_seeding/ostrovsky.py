"""Ostrovsky, Rabani, Schulman and Swamy (2006), *The Effectiveness of Lloyd-Type Methods for the
k-Means Problem*."""

import numpy as np

from .._data.memory import Data
from .._kernels.seeding.sampling import draw
from .._ops.draws import draw_indices
from .._ops.passes import nearest, overall_mean
from .._util.options import later_seed
from .._util.types import Array
from .kmeans_plusplus import plusplus


def ostrovsky(data: Data, k: int, seed: int) -> Array:
    """The first pair in proportion to its weights and squared distance, and the rest by D^2.

    Summed over its partners, a row's chance is half its share of the weight and half its share of
    the cost around the mean. Given the row, its partner is an ordinary D^2 draw.
    """
    first = draw_indices(data, 1, later_seed(seed, -1))
    if np.random.default_rng(seed).random() < 0.5:
        mean, sums = overall_mean(data)
        masses = nearest(data, mean)[1]
        # Under cosine, the centre is the mean over its length, which shifts every distance.
        if data.metric.normalize:
            length = 1 - sums.costs()[0] / (2 * sums.weights()[0])
            masses = length * masses + (1 - length) ** 2
        if data.weights is not None:
            masses *= data.weights
        if masses.any():
            draw(masses, later_seed(seed, -2), first)
    row = data.take(first)
    return np.concatenate([row, plusplus(data, k - 1, seed, 1, row)[0]])
