"""A weighted sample that stands for all the rows, in which small far clusters survive.

Rows are kept by a mix of their weight and their weight x D^2 to a few rough centres, and
reweighted, as in Bachem, Lucic and Krause (2018), *Scalable k-means clustering via lightweight
coresets*. Here D^2 is measured against an ordinary row's, not against the total, which one far row
can swamp. So every far row is kept, on whatever scale.
"""

import operator

import numpy as np

from ._data import Data
from ._kernels.sampling import thin
from ._measure import nearest
from ._options import later_seed
from ._sampling import Picked, draw_by_weight, join, pick
from ._seeding.plusplus import plusplus
from ._source import Source
from ._types import Array

# More rough centres find more of the structure, but every row is compared with them.
MOST_ROUGH_CENTERS = 8
PILOT_ROWS = 256
ORDINARY = 0.97  # the quantile of D^2 above which a row counts as far
FAR_SHARE = 0.3  # of the sample, that D^2 decides among ordinary rows
MOST_EXCESS = 3  # far rows may make a chunk's sample this many times its share, at most


def importance_sample(source: Source, k: int, size: int, seed: int) -> Data:
    """About `size` rows, and more if many are far. Takes two passes, or one in memory."""
    picked, places, total_weight = draw_by_weight(source, PILOT_ROWS, later_seed(seed, -2))
    pilot = picked.as_data(source, np.bincount(places).astype(np.float64))
    rough = plusplus(pilot, min(k, MOST_ROUGH_CENTERS, pilot.n), seed, trials=1)[0]
    distances = np.sort(nearest(pilot, rough)[1][places])
    ordinary = float(np.minimum(distances, distances[int(ORDINARY * len(places))]).mean())
    pieces = source.scan(
        _thin_chunk, operator.add, rough, size / total_weight, ordinary, size / source.n,
        later_seed(seed, -3), not isinstance(source, Data),
    )  # fmt: skip
    sample = join(pieces)
    del pieces
    data = sample.as_data(source, sample.weights) if len(sample) else pilot
    data.weight_unit *= source.weight_unit
    return data


def _thin_chunk(
    chunk: Data, rough: Array, rate: float, ordinary: float, share: float, seed: int, copy: bool
) -> list[Picked]:
    distances = nearest(chunk, rough)[1]
    base, seed = (1 - FAR_SHARE) * rate, later_seed(seed, chunk.first_row)
    slope = min(FAR_SHARE * rate / ordinary, 1e300) if ordinary else 1e300
    indices = np.empty(chunk.n, np.intp)
    count = thin(distances, chunk.weights, base, slope, seed, indices)
    if count > MOST_EXCESS * max(share * chunk.n, PILOT_ROWS):
        slope = min(slope, _slope_for(chunk, distances, int(max(share * chunk.n, PILOT_ROWS))))
        count = thin(distances, chunk.weights, base, slope, later_seed(seed, 1), indices)
    kept = indices[:count]
    picked = pick(chunk, kept, copy)
    with np.errstate(over="ignore"):
        chances = -np.expm1(-picked.weights * (base + slope * distances[kept]))
    return [Picked(picked.indices, picked.weights / chances, picked.rows)]


def _slope_for(chunk: Data, distances: Array, count: int) -> float:
    """A slope that keeps about `count` of the rows with most mass, and as many of the rest."""
    masses = distances.copy() if chunk.weights is None else distances * chunk.weights
    masses.partition(len(masses) - count)
    rest, least = float(masses[:-count].sum()), float(masses[-count])
    return 1 / max(rest / count, least, 1e-300)
