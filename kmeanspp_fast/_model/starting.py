"""Starting a fit from a model's centres."""

from .._data.input.tables import column_names
from .._data.source import Source
from .._util.types import Array
from .clustering import Clustering


def centers_to_start_from(model: Clustering, source: Source, name: str = "init") -> Array:
    """Its centres, for rows that are read as its own were. The functions see to that."""
    model._metric_for(source.metric.function or source.metric.name)
    if model.column_scales is not None and not source.scaling:
        raise ValueError(f"{name} was fitted with scale=True, which this lacks: pass its centers")
    return model._centers_by_name(column_names(source.schema), name)
