"""Checking the options that put conditions on a fit, and that of missing values."""

import dataclasses
from typing import Any

import numpy as np

from .._data.centers import adopt_centers
from .._data.input.tables import column_names, feature_names, select_shared_columns
from .._data.input.values import check_finite
from .._data.limits import read_limits
from .._data.memory import Data
from .._data.opening import in_memory
from .._data.source import Source
from .._kernels.search.nearest import Search
from .._model.clustering import Clustering
from .._ops.moments import column_moments
from .._util.options import check_tolerance
from .._util.types import Array
from .plan import Conditions, Plan


def with_conditions(
    plan: Plan, source: Source, k: int, fixed: Any, min_size: Any, max_size: Any, trim: Any
) -> Plan:
    """This settles the source's dtype, and so must come before it is scaled."""
    has_limits, skips_gaps = min_size is not None or max_size is not None, source.metric.skips_gaps
    if (trim := check_tolerance(trim, "trim")) >= 1:
        raise ValueError(f"trim is the share of the weight to leave out, below 1, but is {trim:g}")
    if fixed is None and not (has_limits or trim or skips_gaps):
        return plan
    used = {
        "fixed": fixed is not None, "min_size or max_size": has_limits, "trim": trim,
        "missing='ignore'": skips_gaps,
    }  # fmt: skip
    for option in (name for name, is_used in used.items() if is_used):
        if plan.algorithm != "lloyd":
            raise ValueError(f"algorithm={plan.algorithm!r} does not combine with {option}")
        if option != "fixed":
            in_memory(source, option)
    if trim and has_limits:
        raise ValueError(
            "trim does not combine with min_size or max_size: under limits, a row may be far from "
            "its centre without being an outlier"
        )
    limits = None
    if data := source.in_memory:
        limits = read_limits(min_size, max_size, data, k)
        data.is_filled_in = has_limits
        if skips_gaps:
            check_gaps(data)
    conditions = Conditions(read_fixed(fixed, source, k), limits, trim)
    is_plain = conditions.fixed is None and limits is None and not trim
    return plan if is_plain else plan._replace(conditions=conditions)


def read_fixed(fixed: Any, source: Source, k: int) -> Array | None:
    """In the units of X. The source's rows are read as float64 if these need it."""
    if isinstance(fixed, Clustering):
        fixed._metric_for(source.metric.name)
        fixed = fixed._centers_by_name(column_names(source.schema), "fixed")
    if fixed is None or np.shape(fixed)[:1] == (0,):
        return None
    fixed = select_shared_columns(fixed, source.schema, "fixed")
    if np.ndim(fixed) == 1 and source.d > 1 and np.ndim(np.asarray(fixed)[0]) == 0:
        fixed = np.asarray(fixed)[None]  # one centre
    values = Data(fixed, name="fixed").take()
    check_finite((values,), "fixed")
    adopt_centers(source, values, "fixed centers")
    if len(values) > k:
        raise ValueError(f"fixed has {len(values)} centers, which count among n_clusters={k}")
    return values.astype(source.dtype)


def check_gaps(data: Data) -> None:
    """Refuse a column with no values. Rows without any gap go on to be read as plain ones."""
    if not data.metric.coding:
        search = Search(data.rows(), np.zeros((1, data.d), data.dtype))
        if np.isfinite(search.inertia(np.zeros(data.n, np.int32))):
            data.metric = dataclasses.replace(data.metric, skips_gaps=False)
            return
    head = data.subset(data.present_rows()[:64])
    if column_moments(head).weight.all() or (weights := column_moments(data).weight).all():
        return
    column = int(weights.argmin())
    if order := getattr(data.metric.coding, "order", None):
        column = order[column]
    names = feature_names(data.schema) if order is None else column_names(data.schema)
    raise ValueError(
        f"column {repr(names[column]) if names else column} of X has no values"
        f"{' with weight' * (data.weights is not None)}: leave it out"
    )
