"""Random partition, as named by Peña, Lozano and Larrañaga (1999), *An empirical comparison of four
initialization methods for the K-Means algorithm*."""

import numpy as np

from .._data.memory import Data
from .._kernels.seeding.sampling import deal
from .._ops.passes import means_of
from .._util.types import Array


def random_partition(data: Data, k: int, seed: int) -> Array:
    """The means of k random groups, none of them empty while rows last."""
    rng = np.random.default_rng(seed)
    labels = np.empty(data.n, np.int32)
    deal(k, seed, labels)
    present = data.n if data.weights is None else data.present_rows()
    founders = min(k, data.n if data.weights is None else np.count_nonzero(data.weights))
    labels[rng.choice(present, founders, replace=False)] = np.arange(founders)
    return means_of(data, labels, k)[0]
