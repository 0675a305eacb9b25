from typing import final

from typing_extensions import disjoint_base

from ..._util.types import Array
from ..data.rows import Rows

@disjoint_base
class PartedSums: ...

@final
class ColumnSums(PartedSums):
    def __init__(self, rows: Rows, scaling: Array, out: Array, skips_gaps: bool) -> None: ...

@final
class LabelSums(PartedSums):
    def __init__(self, rows: Rows, labels: Array, values: Array | None, out: Array) -> None: ...
