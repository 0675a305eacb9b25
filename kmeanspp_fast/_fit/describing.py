"""What the functions do around a fit, so that its result is a model of the user's X."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .._data.categories import Categories
from .._data.input.tables import select_columns
from .._data.metrics import MEANS_METRICS, Metric, metric_named, with_missing
from .._data.source import Source
from .._model.clustering import Clustering, named_columns
from .._model.predicting import Standardisation
from .._ops.moments import column_moments, column_scales
from .._util.options import check_flag, fixed_generator
from .._util.types import MatrixLike
from .plan import Fit

# A column dominates if it has this share of the variance, and this many times that of the next.
DOMINANT_SHARE, DOMINANT_RATIO = 0.6, 4
MAX_DESCRIBED_VALUES = 1 << 17  # a larger table's variances are estimated from a sample


def read_as_init_was(
    X: MatrixLike, init: Any, metric: Any, choices: Collection[str] = MEANS_METRICS
) -> tuple[MatrixLike, Metric]:
    """X's columns and the metric, which follow an `init` that is a `Clustering`."""
    if isinstance(init, Clustering):
        X, own = select_columns(X, init.columns), init._metric_for(metric)
        if own.name not in choices:
            raise ValueError(
                f"init has the metric {own.name!r}, which this lacks: pass its centers"
            )
        return X, with_missing(metric_named(own.name, choices), init.missing)
    if isinstance(metric, str) and metric == "manhattan" and metric not in choices:
        raise ValueError("means do not suit metric='manhattan': call kmedians, or kmedoids")
    return X, metric_named("euclidean" if metric is None else metric, choices)


def standardise(source: Source, scale: Any, init: Any = None) -> Standardisation:
    """Apply the option `scale` to the source. An `init` that was scaled brings its own scaling."""
    chosen = init._standardisation if isinstance(init, Clustering) else None
    if check_flag(scale, "scale") and source.metric.normalize:
        raise ValueError(
            f"scale=True does not combine with metric={source.metric.name!r}, whose centres are "
            f"directions{': standardise X first' * (source.metric.name == 'cosine')}"
        )
    if chosen and len(chosen[0]) != source.d:
        raise ValueError(f"X has {source.d} columns, but init has {len(chosen[0])}")
    if chosen := chosen or (column_scales(source) if scale else None):
        source.standardise(*chosen)
    return chosen


class Describer:
    """Makes the public results of fits to one source."""

    def __init__(self, source: Source, standardisation: Standardisation, **fields: Any) -> None:
        metric, self.weight_unit = source.metric, source.weight_unit
        d = 2 if metric.name == "haversine" else source.d
        self.fields = named_columns(source.schema, d) | fields
        self.fields["metric"] = metric.function or metric.name
        names = self.fields["_features"] or self.fields["columns"]
        if isinstance(coding := metric.coding, Categories):
            self.fields["_categories"] = vars(coding)
            places = np.argsort(coding.order)
            standardisation = standardisation and (
                standardisation[0][places],
                standardisation[1][places],
            )
        if standardisation:
            self.fields["column_means"], self.fields["column_scales"] = standardisation
        elif names and metric.name == "euclidean" and not metric.reports_distances:
            self.fields["_dominant"] = _dominant_column(source, names)

    def __call__(self, done: Fit) -> Clustering:
        with np.errstate(over="ignore"):
            weights, inertias = np.array((done.weights, done.costs)) * self.weight_unit
        return Clustering(
            **vars(done.result), **self.fields, cutoff=done.cutoff, _weights=weights,
            _inertias=inertias.clip(0),
        )  # fmt: skip


def _dominant_column(source: Source, names: list[Any]) -> tuple[Any, float] | None:
    data = source.in_memory
    if not data or data.d < 2:
        return None
    if data.n > (size := max(MAX_DESCRIBED_VALUES // data.d, 100)):
        rows = np.sort(fixed_generator().integers(data.n, size=size))
        if not data.weights_of(rows).any():
            return None
        data = data.subset(rows)
    deviations = column_moments(data).deviations
    column = int(deviations.argmax())
    if not deviations[column]:
        return None
    variances = np.sort((deviations / deviations[column]) ** 2)
    share = float(1 / variances.sum())
    is_dominant = share >= DOMINANT_SHARE and DOMINANT_RATIO * variances[-2] <= 1
    return (names[column], share) if is_dominant else None
