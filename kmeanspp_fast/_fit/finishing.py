"""Putting a fit into the user's units."""

from .._data.centers import as_given, as_read
from .._data.memory import Data
from .._data.source import Source
from .._ops.passes import distances_at, nearest
from .._ops.transport import LimitedSearch
from .._ops.trimming import cutoff_for, weight_to_trim
from .._util.types import Array
from .plan import Conditions, Fit, fit_at, labelled


def in_given_units(source: Source, done: Fit, conditions: Conditions | None = None) -> Fit:
    """The centres may round on the way, and the rows are then labelled again."""
    if not (source.scaling or source.metric.coding or conditions):
        return done
    result, conditions = done.result, conditions or Conditions()
    centers = as_given(source, result.centers)
    if conditions.fixed is not None:
        centers[: conditions.n_fixed] = conditions.fixed
    read, data = as_read(source, centers), source.in_memory
    if conditions.trim or not source.metric.reports_costs or (read != result.centers).any():
        done = measured(data, read, conditions, result.labels) if data else fit_at(source, read)
    return done.with_fields(centers=centers, n_iter=result.n_iter, converged=result.converged)


def measured(data: Data, centers: Array, conditions: Conditions, known: Array | None = None) -> Fit:
    """The fit that has these centres, with its costs as the user is given them.

    `known` are labels within any limits, for centres that differ from these only by rounding.
    """
    if conditions.limits is None:
        labels, distances = nearest(data, centers)
    else:
        assert known is not None
        labels = known
        # The steps assigned rows by chords, and the exact search can do better by arcs.
        if data.metric.name == "haversine" and data.weights is None:
            labels = LimitedSearch(data, conditions.limits, arcs=True).label_or_raise(centers)
        distances = distances_at(data, centers, labels)
    return with_distances(data, centers, labels, data.metric.report(distances), conditions.trim)


def with_distances(data: Data, centers: Array, labels: Array, distances: Array, trim: float) -> Fit:
    """Trimmed rows are counted as one more cluster, which is then dropped."""
    k, cutoff = len(centers), None
    if trim:
        cutoff = cutoff_for(distances, data.weights, weight_to_trim(data, trim))
        labels[distances > cutoff] = k
    done = labelled(data, centers, labels, distances, 0.0, k + 1)
    if cutoff is not None:
        labels[labels == k] = -1
    done = done._replace(costs=done.costs[:k], weights=done.weights[:k], cutoff=cutoff)
    inertia = sum(done.costs) * data.weight_unit
    return done.with_fields(sizes=done.result.sizes[:k].copy(), inertia=inertia)
