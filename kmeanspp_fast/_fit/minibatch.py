"""Sculley (2010), *Web-scale k-means clustering*, with scikit-learn's rules for stopping and for
moving starved centres."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.memory import Data
from .._kernels.seeding.sampling import draw
from .._kernels.update.minibatch import RunningMeans
from .._ops.dispatch import make_search
from .._ops.passes import label, label_and_cost, nearest, weigh_labels
from .._refine.empty_clusters import farthest_rows
from .._refine.lloyd import Log
from .._seeding import is_array, seeding_method
from .._util.options import later_seed
from .._util.types import Array

DRAWS_AT_ONCE = 1 << 15  # rows for many batches, since a weighted draw passes over all weights
ROWS_PER_RELOCATION = 10  # per centre
SAMPLED_ROWS_PER_CENTER = 32  # in the first look for empty clusters


@dataclass
class Stream:
    """What carries over from batch to batch."""

    centers: Array
    counts: Array  # the weight that each centre has taken in
    rows_since_relocation: int = 0


class Stepper:
    """Steps on the rows of `batch`, whose selection may change between them."""

    def __init__(self, batch: Data, stream: Stream, starved_share: float) -> None:
        self.batch, self.stream, self.starved_share = batch, stream, starved_share
        self.search = make_search(batch, stream.centers)
        self.means = RunningMeans(self.search, stream.counts)
        self.labels = np.empty(batch.n, np.int32)

    def step(self, seed: int) -> tuple[float, float]:
        """The batch's inertia before the update, and the centres' total squared shift."""
        stream = self.stream
        inertia = self.search.assign_and_measure(self.labels)
        self.batch.check(self.search, inertia)
        stream.rows_since_relocation += self.batch.n
        due = stream.rows_since_relocation >= ROWS_PER_RELOCATION * len(stream.counts)
        due = due or not stream.counts.all()
        shift = self.means.absorb(self.labels, self.batch.weight_unit)
        if due:
            stream.rows_since_relocation = 0
            shift += self._relocate(seed)
        return inertia, shift

    def _relocate(self, seed: int) -> float:
        """Move centres that win few rows onto random rows, using at most half of the batch."""
        counts = self.stream.counts
        starved = np.flatnonzero(counts < self.starved_share * counts.max())
        if not len(starved):
            return 0.0
        present = self.batch.present_rows()
        most = min(len(present) // 2, len(counts) - 1)
        starved = starved[np.argsort(counts[starved], kind="stable")[:most]]
        rows = np.random.default_rng(seed).choice(present, len(starved), False)
        counts[starved] = np.inf
        counts[starved] = counts.min()
        return self.means.replace(starved, rows)


def start(data: Data, k: int, init: Any, n_init: int, size: int, seed: int) -> Stream:
    """The best of several seedings. Each uses `size` random rows, and is scored on others."""
    method = seeding_method(init, data)
    if is_array(init):
        return Stream(method(data, k, seed), np.zeros(k))
    rng = np.random.default_rng(seed)

    def sample() -> Data:
        if size >= data.n:
            return data
        rows = data.n if data.weights is None else data.present_rows()
        return data.subset(np.sort(rng.choice(rows, size)))

    starts = [method(sample(), k, later_seed(seed, run)) for run in range(n_init)]
    if n_init > 1:
        judge = sample()
        starts.sort(key=lambda centers: label_and_cost(judge, centers)[1])
    return Stream(starts[0], np.zeros(k))


def run(
    data: Data,
    stream: Stream,
    *,
    batch_size: int,
    most_steps: int,
    least_shift: float,
    patience: int | None,
    starved_share: float,
    seed: int,
    log: Log,
) -> tuple[int, float]:
    """Step on batches drawn by weight. Returns the steps, and a row's smoothed mean cost."""
    batches = _batches(data, batch_size, seed)
    batch = data.subset(next(batches).copy(), np.ones(batch_size))
    stepper, selection = Stepper(batch, stream, starved_share), batch.selection
    assert selection is not None
    smoothing = min(1.0, 2 * batch_size / (data.n + 1))
    smoothed, lowest, idle = 0.0, math.inf, 0
    for step in range(1, most_steps + 1):
        inertia, shift = stepper.step(later_seed(seed, step))
        selection[:] = next(batches) if data.selection is None else data.selection[next(batches)]
        # The first batch judges only the seeds, so the average starts with the second.
        smoothed += (inertia / batch_size - smoothed) * (1 if step <= 2 else smoothing)
        if log:
            log(f"Step {step} of {most_steps}: smoothed inertia {smoothed} a row.")
        if step == 1:
            continue
        lowest, idle = (smoothed, 0) if smoothed < lowest else (lowest, idle + 1)
        still = 0 < least_shift >= shift
        if still or (patience is not None and idle >= patience):
            if log:
                reason = "small centers change" if still else "lack of improvement in inertia"
                log(f"Converged ({reason}).")
            break
    return step, smoothed


def fill_empty_clusters(data: Data, stream: Stream) -> int:
    """Move each centre that no row is nearest to onto a far row, as Lloyd's steps do.

    Returns the number of distinct rows with weight, or of centres if that is less.
    """
    centers, k = stream.centers, len(stream.centers)
    size = SAMPLED_ROWS_PER_CENTER * k
    while size < data.n:  # a sample usually shows that every centre has a row
        rows = np.arange(size) * data.n // size
        labels = label(data.subset(rows, np.ones(size)), centers)
        if np.bincount(labels, data.weights_of(rows), k).all():
            return k
        size *= 8
    while True:  # each round lowers the inertia, but may take all the rows of another centre
        labels, distances = nearest(data, centers)
        empty = np.flatnonzero(weigh_labels(data, labels, k) == 0)
        found = farthest_rows(data, distances, len(empty)).found() if len(empty) else []
        if not found:
            return k - len(empty)
        rows, empty = np.array([row for row, _ in found]), empty[: len(found)]
        centers[empty] = data.take(rows)
        stream.counts[empty] = stream.counts.min()


def _batches(data: Data, size: int, seed: int) -> Iterator[Array]:
    rng = np.random.default_rng(later_seed(seed, -1))
    count = min(max(DRAWS_AT_ONCE, data.n // 8), 8 * data.n) // size + 1
    while True:
        if data.weights is None:
            indices = rng.integers(data.n, size=count * size, dtype=np.intp)
        else:
            indices = np.empty(count * size, np.intp)
            draw(data.weights, int(rng.integers(1 << 63)), indices)
        yield from indices.reshape(count, size)
