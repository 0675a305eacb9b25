"""Centres alone, by whichever way is quickest for an effort."""

import math

from .._data.memory import Data
from .._data.source import Source
from .._ops.dispatch import arrange
from .._ops.distinct import count_distinct
from .._util.types import Array
from .coreset import importance_sample
from .efforts import fit
from .hierarchy import Schedule, count_cells, train_in_cells
from .plan import Plan

# A sample has this many rows for each centre. More would lower the cost by under 1 / that.
ROWS_PER_CENTER = {"fast": 128, "standard": 512, "best": 2048}
MIN_ROWS = 1 << 15
# A sample from a source in passes is copied. It is cut to this size, down to so many rows a centre.
MAX_COPIED_BYTES, MIN_ROWS_PER_CENTER = 256 << 20, 64
ROW_BYTES, SPARE_BYTES = 100, 32 << 20  # that training in cells takes for each row, and may add
MAX_ROWS = 2**31 - 1  # row numbers are int32
# A flat fit is as quick with so few centres, so few columns, or so few values in all the centres.
MAX_FLAT_CENTERS, MAX_FLAT_COLUMNS, MAX_FLAT_VALUES = 256, 3, 1 << 15
FLAT_STEPS, FLAT_FALL, FLAT_TRIALS = 30, 1e-3, 3  # the limits of one at the standard effort


def train_codebook(source: Source, k: int, plan: Plan, seed: int) -> Array:
    rows = _training_rows(source, k, plan.effort, seed)
    arrange(rows, k, is_fit=True)
    is_flat = k <= MAX_FLAT_CENTERS or rows.d <= MAX_FLAT_COLUMNS or k * rows.d <= MAX_FLAT_VALUES
    if not (is_flat or rows.is_sparse):
        schedule = _schedule(plan.effort, rows.n / k)
        if (centers := train_in_cells(rows, k, schedule, seed, plan.watch("cells"))) is not None:
            return centers
    if plan.effort == "standard":
        plan = plan._replace(max_iter=FLAT_STEPS, least_fall=FLAT_FALL, trials=FLAT_TRIALS)
    if rows is not source and count_distinct(rows, k) < k:
        return fit(source, k, plan, seed).result.centers
    return fit(rows, k, plan, seed).result.centers


def _training_rows(source: Source, k: int, effort: str, seed: int) -> Data:
    data, size = source.in_memory, max(ROWS_PER_CENTER[effort] * k, MIN_ROWS)
    if data:
        room = (data.memory_budget + SPARE_BYTES) // ROW_BYTES
    else:
        room = MAX_COPIED_BYTES // (source.d * source.dtype.itemsize)
    size = min(size, max(room, MIN_ROWS_PER_CENTER * k), MAX_ROWS // 4)
    if data and (data.d == 1 or data.n <= 1.5 * size):
        return data
    n_rough = min(count_cells(k), k)
    return importance_sample(source, n_rough, seed, size, size // n_rough)


def _schedule(effort: str, rows_per_center: float) -> Schedule:
    """Larger clusters need more steps to settle, and less smoothing."""
    n_more = max(round(2 * math.log2(rows_per_center / 16)), 0)
    if effort == "fast":
        return Schedule([1] * (2 + n_more // 3), min(0.2, 6 / rows_per_center), 1.0, stride=1.3)
    if effort == "standard":
        probes = [min(1 + step // 2, 5) for step in range(1, 6 + n_more)]
        return Schedule(probes, min(0.15, 1.6 / rows_per_center), 0.3, evens_out=True)
    probes = [min(step, 6) for step in range(1, 11 + 2 * n_more)]
    return Schedule(probes, min(0.28, 1.2 / math.sqrt(rows_per_center)), 0.75)
