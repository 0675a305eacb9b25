"""Labelling new rows within limits on the clusters' sizes."""

from typing import Any

from .._data.input.tables import check_weights_index, select_columns, select_shared_columns
from .._data.limits import read_limits
from .._data.metrics import Metric
from .._data.opening import in_memory, open_source
from .._data.problems import are_stacked
from .._ops.passes import NO_DISTANCE, distances_at
from .._ops.transport import LimitedSearch
from .._util.float_mode import in_default_float_mode
from .._util.types import MatrixLike
from .clustering import Clustering
from .clusterings import Clusterings
from .predicting import ready_to_label


@in_default_float_mode
def label_within_limits(
    X: MatrixLike,
    centers: MatrixLike,
    sizes: tuple[Any, Any],
    with_distances: bool,
    sample_weight: Any,
    metric: Metric,
    n_threads: int | None,
) -> Any:
    """What `assign` returns, given `min_size` and `max_size`."""
    if isinstance(centers, Clusterings) or are_stacked(centers):
        raise ValueError("min_size and max_size do not combine with the centers of many problems")
    check_weights_index(X, sample_weight)
    standardisation = None
    if isinstance(model := centers, Clustering):
        if model.indices is not None or model.cutoff is not None:
            kind = "trim" if model.indices is None else "kmedoids"
            raise ValueError(
                f"min_size and max_size do not combine with a model from {kind}: pass its centers"
            )
        X, centers = select_columns(X, model.columns), model.centers
        standardisation = model._standardisation
    source = open_source(
        select_shared_columns(X, centers, "X"), sample_weight, metric, n_threads=n_threads
    )
    data = in_memory(source, "min_size or max_size")
    centers = ready_to_label(data, centers, standardisation, n_threads)
    data = data.without_unusable_rows()
    limits = read_limits(*sizes, data, len(centers))
    assert limits is not None
    labels = LimitedSearch(data, limits, metric.name == "haversine").label_or_raise(centers)
    if not with_distances:
        return data.spread(labels)
    distances = metric.report(distances_at(data, centers, labels))
    return data.spread(labels), data.spread(distances, NO_DISTANCE)
