from typing import final

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

@final
class SeparableSearch(Search):
    n_numeric: int
    def __init__(
        self,
        rows: Rows,
        centers: Array,
        term: str,
        n_categorical: int = 0,
        gamma: float = 1,
        squares: bool = False,
    ) -> None: ...
    def write_lists(self, length: int, labels: Array, distances: Array | None) -> None: ...
