"""Weighted samples that stand for all the rows, in which small far clusters survive.

A pilot, drawn by weight alone, gives rough centres. Rows are then kept by a mix of their weight,
their share of their cluster, and their weight x D^2, and are reweighted. See Bachem, Lucic and
Krause (2017), *Practical Coreset Constructions for Machine Learning*. Here D^2 is measured against
an ordinary row's, not against the total, which one far row can swamp. So far rows are kept on
every scale.
"""

import operator

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._kernels.seeding.sampling import thin
from .._ops.draws import Picked, draw_by_weight, join, pick
from .._ops.passes import nearest, weigh_labels
from .._seeding.kmeans_plusplus import plusplus
from .._util.options import later_seed
from .._util.types import Array

# Fitting a sample raises the inertia by about k / size. These sizes suit sources read in passes.
ROWS_PER_CENTER, MIN_ROWS_PER_CENTER, MIN_ROWS = 1024, 32, 1 << 15
MAX_BYTES, MAX_SHARE = 24 << 20, 0.25
PILOT_ROWS_PER_CENTER, MIN_PILOT = 16, 256
ORDINARY = 0.97  # the quantile of D^2 above which a row counts as far
# The share of the sample that is drawn by D^2, and the share that is spread equally over clusters.
FAR_SHARE, CLUSTER_SHARE = 0.25, 0.15
MAX_EXCESS = 3  # far rows may make a chunk's sample this many times its share, at most


def importance_sample(
    source: Source,
    k: int,
    seed: int,
    size: int | None = None,
    least_per_center: int = MIN_ROWS_PER_CENTER,
) -> Data:
    """About `size` rows, and more if many are far. Takes two passes."""
    size = size or min(max(ROWS_PER_CENTER * k, MIN_ROWS), int(MAX_SHARE * source.n))
    size = min(size, MAX_BYTES // (source.d * source.dtype.itemsize))
    size = max(size, least_per_center * k)
    pilot, total_weight = plain_sample(source, k, max(PILOT_ROWS_PER_CENTER * k, MIN_PILOT), seed)
    rough = plusplus(pilot, k, seed, trials=1)[0]
    return resample(source, pilot, total_weight, rough, size, seed)


def plain_sample(source: Source, k: int, size: int, seed: int) -> tuple[Data, float]:
    """Rows drawn by weight alone, and the source's total weight."""
    seed = later_seed(seed, -2)
    if (data := source.in_memory) and data.weights is None and k <= size <= source.n:
        # One from each of `size` equal runs.
        starts = np.arange(size + 1) * source.n // size
        steps = np.random.default_rng(seed).random(size) * np.diff(starts)
        sample = data.subset(starts[:-1] + steps.astype(np.intp))
        sample.weight_unit *= source.n / size
        return sample, source.n
    picked, places, total_weight = draw_by_weight(source, size, seed)
    weights = np.bincount(places) * (total_weight / len(places))
    return _standing_for(source, picked, weights, k), total_weight


def resample(
    source: Source,
    pilot: Data,
    total_weight: float,
    rough: Array,
    size: int,
    seed: int,
    known: tuple[Array, Array] | None = None,
) -> Data:
    """A sample by importance. `known` labels and distances for the rough centres save a pass."""
    seen = nearest(pilot, rough)[1]
    seen = np.minimum(seen, np.partition(seen, place := int(ORDINARY * len(seen)))[place])
    ordinary = float(np.average(seen, weights=pilot.weights))
    pieces = source.scan(
        _thin_chunk, operator.add, rough, known, size / total_weight, ordinary,
        size / source.n, later_seed(seed, -3),
    )  # fmt: skip
    sample = join(pieces)
    del pieces
    return _standing_for(source, sample, sample.weights, len(rough)) if len(sample) else pilot


def _standing_for(source: Source, picked: Picked, weights: Array, k: int) -> Data:
    """The picked rows as data in the user's unit of weight, repeated if there are under k."""
    if len(picked) < k:
        repeats = np.arange(k) % len(picked)
        picked, weights = picked.select(repeats), (weights / np.bincount(repeats))[repeats]
    sample = picked.as_data(source, weights)
    sample.weight_unit *= source.weight_unit
    return sample


def _thin_chunk(
    chunk: Data,
    rough: Array,
    known: tuple[Array, Array] | None,
    rate: float,
    ordinary: float,
    share: float,
    seed: int,
) -> list[Picked]:
    labels, masses = known or nearest(chunk, rough)
    quota = CLUSTER_SHARE * share * chunk.n / len(rough)
    fair, indices = int(max(share * chunk.n, MIN_PILOT)), np.empty(chunk.n, np.intp)
    with np.errstate(over="ignore"):
        if chunk.weights is not None:
            masses *= chunk.weights
        totals = weigh_labels(chunk, labels, len(rough))
        floors = quota / (totals + 1e-300) + (1 - FAR_SHARE - CLUSTER_SHARE) * rate
        slope = min(FAR_SHARE * rate / ordinary, 1e300) if ordinary else 1e300
        rates = np.minimum(masses, 1 / max(slope, 1e-300))
        if rates.sum() * slope > MAX_EXCESS * fair:
            rates[:] = masses
            slope = min(slope, _slope_for(rates, fair))
        floors.take(labels, out=rates, mode="clip")  # the default mode would copy
        if chunk.weights is not None:
            rates *= chunk.weights
        masses *= slope
        rates += masses
    kept = indices[: thin(rates, later_seed(seed, chunk.first_row), indices)]
    picked = pick(chunk, kept)
    chances: Array = -np.expm1(-rates[kept])
    return [Picked(picked.indices, picked.weights / chances, picked.rows)]


def _slope_for(masses: Array, count: int) -> float:
    """A sampling rate per unit of mass that keeps the `count` heaviest rows, and as many others."""
    masses.partition(len(masses) - count)
    rest, least = float(masses[:-count].sum()), float(masses[-count])
    return 1 / max(rest / count, least, 1e-300)
