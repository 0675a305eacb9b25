from typing_extensions import disjoint_base

from ..._util.types import Array
from ..data.rows import Rows
from ..search.nearest import Search

@disjoint_base
class Strategy:
    search: Search
    label_array: Array
    order: Array | None
    labelled_rows: Rows
    changed: Array | None
    def __init__(self, search: Search, labels: Array) -> None: ...
    def restart(self) -> None: ...
    def relabel(self) -> None: ...
    def row_labels(self) -> Array: ...

@disjoint_base
class BoundedStrategy(Strategy): ...

@disjoint_base
class RowBounds(BoundedStrategy): ...
