from typing import final

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

MAX_QUANTISED_COLUMNS: int
MAX_TILED_COLUMNS: int

@final
class TiledSearch(Search):
    def __init__(
        self, rows: Rows, centers: Array, bits: int, adaptive: bool = False, splits: bool = True
    ) -> None: ...
    @property
    def n_dominant(self) -> int: ...
    def arrange(self, order: Array, /) -> None: ...
