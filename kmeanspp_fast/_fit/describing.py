"""What the functions do around a fit, so that its result is a model of the user's X."""

from typing import Any

import numpy as np

from .._data.input.tables import select_columns
from .._data.metrics import Metric, metric_named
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


def read_as_init_was(X: MatrixLike, init: Any, metric: str | None) -> tuple[MatrixLike, Metric]:
    """X's columns and the metric, which follow an `init` that is a `Clustering`."""
    if not isinstance(init, Clustering):
        return X, metric_named("euclidean" if metric is None else metric)
    return select_columns(X, init.columns), init._metric_for(metric)


def standardise(source: Source, scale: Any, init: Any = None) -> Standardisation:
    """Apply the option `scale` to the source. An `init` that was scaled brings its own scaling."""
    chosen = init._standardisation if isinstance(init, Clustering) else None
    if check_flag(scale, "scale") and source.metric.normalize:
        raise ValueError(
            "scale=True does not combine with metric='cosine', whose centres are directions and "
            "have no original units: standardise X first"
        )
    if chosen and len(chosen[0]) != source.d:
        raise ValueError(f"X has {source.d} columns, but init has {len(chosen[0])}")
    if chosen := chosen or (column_scales(source) if scale else None):
        source.standardise(*chosen)
    return chosen


class Describer:
    """Makes the public results of fits to one source."""

    def __init__(self, source: Source, standardisation: Standardisation) -> None:
        self.weight_unit = source.weight_unit
        self.fields = named_columns(source.schema, source.d)
        self.fields["metric"] = source.metric.name
        names = self.fields["_features"] or self.fields["columns"]
        if standardisation:
            self.fields["column_means"], self.fields["column_scales"] = standardisation
        elif names:
            self.fields["_dominant"] = _dominant_column(source, names)

    def __call__(self, done: Fit) -> Clustering:
        with np.errstate(over="ignore"):
            weights, inertias = np.array((done.weights, done.costs)) * self.weight_unit
        return Clustering(
            **vars(done.result), **self.fields, _weights=weights, _inertias=inertias.clip(0)
        )


def _dominant_column(source: Source, names: list[Any]) -> tuple[Any, float] | None:
    data = source.in_memory
    if not data or data.d < 2 or data.metric.normalize:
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
