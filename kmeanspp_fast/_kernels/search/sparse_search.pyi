from typing import final

from ..._util.types import Array
from ..data.sparse_rows import SparseRows
from .nearest import Search

@final
class SparseSearch(Search):
    def __init__(self, rows: SparseRows, centers: Array, exact: bool = False) -> None: ...
    def transform(self, out: Array, /) -> None: ...
