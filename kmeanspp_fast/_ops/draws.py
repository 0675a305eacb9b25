"""Drawing rows from any source, in one pass."""

import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.chunked import Chunk
from .._data.memory import Data, rows_like
from .._data.source import NoUsableRowError, Source
from .._kernels.seeding.sampling import draw
from .._util.options import later_seed
from .._util.types import Array
from .passes import check_values, nearest

SURE_DRAWS = 50  # the mean of a Poisson count that is never zero
SLACK = 1.3  # draws that may pile up before the late ones are dropped, over those wanted
MAX_SURPLUS_BYTES = 32 << 20  # of rows that blocks may draw in vain, to save a pass
DRAW_BYTES = 40  # that go with each row drawn


@dataclass(frozen=True)
class Picked:
    """Some distinct rows of a source, in order. Their values are copied only out of chunks."""

    indices: Array
    weights: Array
    rows: Array | None

    def __len__(self) -> int:
        return len(self.indices)

    def select(self, places: Array) -> Picked:
        rows = None if self.rows is None else self.rows[places]
        return Picked(self.indices[places], self.weights[places], rows)

    def as_data(self, source: Source, weights: Array) -> Data:
        if self.rows is not None:
            return rows_like(source, self.rows, weights)
        assert source.in_memory
        return source.in_memory.subset(self.indices, weights)


def pick(chunk: Data, indices: Array) -> Picked:
    """A chunk is gone after its task, so its rows are copied, and numbered as in X."""
    if not isinstance(chunk, Chunk):
        return Picked(indices, chunk.weights_of(indices), None)
    places = chunk.first_row + chunk.places_in_x(indices)
    return Picked(places, chunk.weights_of(indices), chunk.take(indices))


def even_indices(data: Data, size: int, rng: np.random.Generator) -> Array:
    """One row from each of `size` runs of equal weight. Heavy rows may repeat."""
    places = (np.arange(size) + rng.random(size)) / size
    if data.weights is None:
        indices = (places * data.n).astype(np.intp)
    else:
        indices = (totals := data.weights.cumsum()).searchsorted(places * totals[-1], "right")
    return indices.clip(0, data.n - 1)


def even_sample(data: Data, size: int, rng: np.random.Generator) -> Data:
    """Rows of equal weight that stand for them all."""
    sample = data.subset(even_indices(data, size, rng), np.ones(size))
    sample.weight_unit = data.weight_unit * data.total_weight / size
    return sample


def join(pieces: list[Picked]) -> Picked:
    rows = [piece.rows for piece in pieces if piece.rows is not None]
    return Picked(
        np.concatenate([piece.indices for piece in pieces]),
        np.concatenate([piece.weights for piece in pieces]),
        np.concatenate(rows) if rows else None,
    )


class ChunkDraws(NamedTuple):
    picked: Picked
    distances: Array  # one for each row picked
    places: Array  # one for each draw: its row among those picked
    times: Array  # and the logarithm of its time


class Draws(NamedTuple):
    """Draws in proportion to mass, where the total mass is known only after the pass.

    Each row is given a Poisson process whose rate is its mass, and the events before the time
    `size` / total are kept. In order of time they are independent draws, and their number is
    Poisson with mean `size`. A chunk knows a lower bound for the total, and so a time after which
    it need make no events.
    """

    size: float
    total: float
    pieces: list[ChunkDraws]

    def merge(self, later: Draws) -> Draws:
        both = Draws(self.size, self.total + later.total, self.pieces + later.pieces)
        if not math.isfinite(both.total):
            raise ValueError("squared distances overflow float64: scale the data or weights down")
        n_draws = sum(len(piece.times) for piece in both.pieces)
        return both.pruned() if n_draws > SLACK * self.size else both

    def pruned(self) -> Draws:
        pieces = []
        for picked, distances, places, times in self.pieces:
            early = times < -math.log(self.total)
            if early.any():
                kept, places = np.unique(places[early], return_inverse=True)
                pieces.append(
                    ChunkDraws(picked.select(kept), distances[kept], places, times[early])
                )
        return Draws(self.size, self.total, pieces)

    def finish(self) -> tuple[Picked, Array, Array] | None:
        """The rows, their distances, and the draws in order, as places among those rows."""
        pieces = self.pruned().pieces
        if not pieces:
            return None
        starts = np.cumsum([0] + [len(piece.picked) for piece in pieces])
        places = np.concatenate([p.places + s for p, s in zip(pieces, starts, strict=False)])
        order = np.concatenate([piece.times for piece in pieces]).argsort()
        distances = np.concatenate([piece.distances for piece in pieces])
        return join([piece.picked for piece in pieces]), distances, places[order]


def _draw(source: Source, batches: list[Data] | None, size: float, seed: int) -> Draws:
    """Draws in proportion to weight, times D^2 to the batches' rows if there are any."""
    total = 0.0
    # Blocks that run side by side know nothing of each other's mass, so each would draw as if it
    # had all of it. Where that takes too much memory, a pass finds the total first.
    block_bytes = size * (source.d * source.dtype.itemsize + DRAW_BYTES)
    if (source.n_remote_blocks - 1) * block_bytes > MAX_SURPLUS_BYTES:
        total = source.scan(_total_mass, operator.add, batches)
    return source.scan(_arrivals, Draws.merge, batches, size, seed, total)


def _masses(chunk: Data, batches: list[Data] | None) -> tuple[Array, Array]:
    """The rows' distances, and those times their weights."""
    if batches is None:
        check_values(chunk)  # no NaN may get into a sample
    distances = np.ones(chunk.n) if batches is None else cover(chunk, batches)[1]
    return distances, distances if chunk.weights is None else distances * chunk.weights


def _total_mass(chunk: Data, batches: list[Data] | None) -> float:
    return float(_masses(chunk, batches)[1].sum())


def _arrivals(
    chunk: Data, batches: list[Data] | None, size: float, seed: int, total: float
) -> Draws:
    """A chunk's share of the draws. `total` is the mass of all chunks, or 0 if that is unknown."""
    distances, masses = _masses(chunk, batches)
    own = float(masses.sum())
    if not own:
        return Draws(size, own, [])
    earlier = chunk.earlier if isinstance(chunk, Chunk) else None
    least_total = max(total, own + (earlier.total if earlier else 0))
    rng = np.random.default_rng([seed, chunk.first_row])
    drawn = np.empty(rng.poisson(size * (own / least_total)), np.intp)
    draw(masses, int(rng.integers(1 << 63)), drawn)
    indices, places = np.unique(drawn, return_inverse=True)
    times = -rng.standard_exponential(len(drawn)) - math.log(least_total)
    return Draws(size, own, [ChunkDraws(pick(chunk, indices), distances[indices], places, times)])


def cover(chunk: Data, batches: list[Data]) -> tuple[Array, Array]:
    """Each row's nearest centre among the batches' rows, and the squared distance to it.

    Callers only ever add batches, so a chunk with a cache is compared with the new ones alone.
    """
    cache = {} if chunk.cache is None else chunk.cache
    done, labels, distances = cache.get("cover", (0, None, None))
    if done < len(batches):
        centers = np.concatenate([batch.take() for batch in batches[done:]])
        new_labels, new_distances = nearest(chunk, centers)
        if done:
            new_labels += sum(batch.n for batch in batches[:done])
            np.putmask(labels, new_distances < distances, new_labels)
            np.minimum(distances, new_distances, out=distances)
        else:
            labels, distances = new_labels, new_distances
        cache["cover"] = len(batches), labels, distances
    return labels, distances


def draw_by_distance(source: Source, batches: list[Data], size: float, seed: int) -> Draws:
    """Draws in proportion to weight x D^2 to the batches' rows. Chunks remember their `cover`."""
    return _draw(source, batches, size, seed)


def draw_by_weight(source: Source, size: int, seed: int) -> tuple[Picked, Array, float]:
    """About `size` draws: the rows, the draws as places among them, and the total weight."""
    if data := source.in_memory:
        indices, places = np.unique(draw_indices(source, size, seed), return_inverse=True)
        return pick(data, indices), places, data.total_weight
    draws = _draw(source, None, max(size, SURE_DRAWS), seed)
    if not (drawn := draws.finish()):
        raise NoUsableRowError(source.metric.name)
    return drawn[0], drawn[2], draws.total


def draw_indices(source: Source, size: int, seed: int) -> Array:
    """Independent draws by weight, where the weights are at hand."""
    if source.weights is None:
        return np.random.default_rng(seed).integers(source.n, size=size, dtype=np.intp)
    indices = np.empty(size, np.intp)
    draw(source.weights, seed, indices)
    return indices


def one_row(source: Source, seed: int) -> Picked:
    """A row drawn by weight, with its values."""
    if not source.is_remote:
        index = draw_indices(source, 1, later_seed(seed, -1))
        if np.isfinite(row := source.take(index)).all():
            return Picked(index, np.ones(1), row)
    # A pass leaves out rows that the metric cannot use, and names a value that is not finite.
    picked, places, _ = draw_by_weight(source, 1, seed)
    return picked.select(places[:1])
