from typing import final

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

@final
class SparseSearch(Search):
    def __init__(self, rows: Rows, centers: Array, exact: bool = False) -> None: ...
    def transform(self, out: Array, /) -> None: ...
