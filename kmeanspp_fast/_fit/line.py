"""The clustering with the least inertia, for one column."""

import operator

import numpy as np

from .._data.input.sparse import Csr
from .._data.memory import Data
from .._data.source import Source
from .._kernels.fits.line import solve_line
from .._ops.passes import check_values
from .._util.pool import map_on_threads
from .._util.types import Array
from .plan import Fit, Plan, fit_at

MAX_GATHERED_ROWS = 1 << 24  # of a source that is read in passes
MIN_SHARED_SORT = 200_000  # values; fewer are sorted before another thread has started


def has_exact_fit(source: Source, plan: Plan) -> bool:
    return (
        source.d == source.given_d == 1
        and isinstance(plan.init, str)
        and plan.init == "auto"
        and plan.effort != "fast"
        and not source.metric.normalize
        and (source.in_memory is not None or source.n <= MAX_GATHERED_ROWS)
    )


def best_centers(source: Source, k: int) -> Array | None:
    """In ascending order; or None for values so far apart that a cost might overflow."""
    values, weights = zip(*source.scan(_weighted_values, operator.add), strict=True)
    line, line_weights, centers = _joined(values), None, np.empty(k)
    if weights[0] is None:
        _sort(line, source.n_threads)  # quicker than the kernel, which can take weights along
    else:
        line_weights = _joined(weights)
    if solve_line(line.astype(np.float64, copy=False), line_weights, centers):
        return centers.astype(source.dtype)[:, None]
    check_values(source)
    return None


def fit_exactly(source: Source, k: int, plan: Plan) -> Fit | None:
    if (centers := best_centers(source, k)) is None:
        return None
    done = fit_at(source, centers).with_fields(n_iter=1, converged=True)
    if plan.progress:
        plan.progress.report("optimum", 1, done.result.inertia)
    return done


def _weighted_values(chunk: Data) -> list[tuple[Array, Array | None]]:
    """New arrays of the rows with weight."""
    values = chunk.take() if isinstance(chunk.matrix, Csr) else chunk.as_floats()
    if chunk.weights is None:
        return [(values.flatten(), None)]
    is_present = chunk.weights > 0
    return [(values.ravel()[is_present], chunk.weights[is_present])]


def _sort(values: Array, n_threads: int) -> None:
    parts = [values]
    while 2 * len(parts) <= n_threads and len(parts[0]) >= MIN_SHARED_SORT:
        map_on_threads(lambda part: part.partition(len(part) // 2), parts, n_threads)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    map_on_threads(lambda part: part.sort(), parts, n_threads)


def _joined(parts: tuple[Array, ...]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
