"""The distances that a fit can use."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .._kernels.data.globe import chords_to_arcs
from .._util.options import check_choice
from .._util.types import Array, MatrixLike
from .globe import EARTH_RADIUS, Globe


class Coding(Protocol):
    """Turns the user's values, such as degrees or categories, into numbers that kernels read."""

    def read_rows(self, X: MatrixLike, n_threads: int | None) -> tuple[Array, ...]:
        """Matrices that stand side by side."""

    def read_centers(self, centers: MatrixLike, name: str) -> Array: ...

    def write_centers(self, centers: Array) -> Array: ...


@dataclass(frozen=True, slots=True)
class Metric:
    """How rows are read and compared. Searches give costs, which are mostly squared distances."""

    name: str
    normalize: bool = False  # whether rows and centres have unit length
    skips_gaps: bool = False  # whether missing values are left out, or else refused
    coding: Coding | None = None
    n_levels: tuple[int, ...] = ()  # of the last columns, which hold the codes of categories
    gamma: float = 1.0  # the cost of a category that differs
    function: Callable[[Array, Array], Any] | None = None
    reports_distances: bool = False  # and not their squares, as for medoids

    @property
    def is_euclidean(self) -> bool:
        """Whether a cost is the squared Euclidean distance between rows as they are read."""
        return not (self.skips_gaps or self.function or self.name == "manhattan")

    @property
    def leaves_out_rows(self) -> bool:
        """Whether a row may be of no use: for want of a direction, or of any value."""
        return self.name == "cosine" or self.skips_gaps

    @property
    def reports_costs(self) -> bool:
        return not (self.is_euclidean and (self.reports_distances or self.name == "haversine"))

    @property
    def unit(self) -> float:
        """About what a small cost of 1 is reported as, by a fit of means."""
        return EARTH_RADIUS**2 if self.name == "haversine" else 1.0

    def report(self, costs: Array) -> Array:
        """Turn a search's costs, in place, into what the user is given."""
        if self.name == "haversine":
            chords_to_arcs(costs, costs.size)
            costs *= self.unit
        if self.reports_distances and self.name == "cosine":
            costs /= 2
        elif self.reports_distances and self.is_euclidean:
            np.sqrt(costs, out=costs)
        return costs


EUCLIDEAN = Metric("euclidean")
COSINE = Metric("cosine", normalize=True)
HAVERSINE = Metric("haversine", normalize=True, coding=Globe())
MANHATTAN = Metric("manhattan")
PRECOMPUTED = Metric("precomputed")
METRICS = {m.name: m for m in (EUCLIDEAN, COSINE, HAVERSINE, MANHATTAN, PRECOMPUTED)}
PLAIN_METRICS = ("euclidean", "cosine")
MEANS_METRICS = (*PLAIN_METRICS, "haversine")
ROW_METRICS = (*MEANS_METRICS, "manhattan")


def metric_named(name: Any, choices: Collection[str] = PLAIN_METRICS) -> Metric:
    check_choice(name, "metric", choices)
    return METRICS[name]


def any_metric(metric: Any, choices: Collection[str] = METRICS) -> Metric:
    """From a name, or from a function of two rows."""
    return (
        Metric("function", function=metric) if callable(metric) else metric_named(metric, choices)
    )


def with_missing(metric: Metric, missing: Any) -> Metric:
    """Apply the option `missing`."""
    check_choice(missing, "missing", ("error", "ignore"))
    if missing == "error" or metric.skips_gaps:
        return metric
    if metric is not EUCLIDEAN:
        raise ValueError(
            f"missing='ignore' does not combine with metric={metric.name!r}: drop or fill in the "
            "missing values first"
        )
    return replace(metric, skips_gaps=True)
