"""The clustering with the least inertia, for one column."""

import operator

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._kernels.fits.line import solve_line
from .._ops.passes import check_values
from .._util.types import Array
from .plan import Fit, Plan, fit_at

MAX_GATHERED_ROWS = 1 << 24  # of a source that is read in passes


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
        line.sort()  # NumPy's sort is the quicker, but cannot take the weights along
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
    if chunk.weights is None:
        return [(chunk.take().ravel(), None)]
    present = chunk.present_rows()
    return [(chunk.take(present).ravel(), chunk.weights[present])]


def _joined(parts: tuple[Array, ...]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
