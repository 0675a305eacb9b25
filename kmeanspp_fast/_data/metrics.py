"""The distances that a fit can use."""

from dataclasses import dataclass
from typing import Any

from .._util.options import check_choice


@dataclass(frozen=True, slots=True)
class Metric:
    """Every metric is the Euclidean distance between rows as they are read."""

    name: str
    normalize: bool  # whether rows and centres are scaled to unit length


EUCLIDEAN = Metric("euclidean", normalize=False)
COSINE = Metric("cosine", normalize=True)
METRICS = {metric.name: metric for metric in (EUCLIDEAN, COSINE)}


def metric_named(name: Any) -> Metric:
    check_choice(name, "metric", METRICS)
    return METRICS[name]
