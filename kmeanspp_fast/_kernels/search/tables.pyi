from typing import final

from typing_extensions import disjoint_base

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

@disjoint_base
class DistanceTable:
    rows: Rows
    def place(self, indices: Array, /) -> None: ...
    def write(self, out: Array, /) -> None: ...

@disjoint_base
class SearchTable(DistanceTable):
    search: Search
    def __init__(self, search: Search, arcs: bool, roots: bool) -> None: ...

@final
class MatrixTable(DistanceTable):
    def __init__(self, rows: Rows, k: int) -> None: ...
