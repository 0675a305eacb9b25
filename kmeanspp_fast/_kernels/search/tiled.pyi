from .._types import Array
from .nearest import Search
from .rows import Rows

MOST_SHORT_COLUMNS: int
MOST_TILED_COLUMNS: int

class TileSearch(Search):
    def __init__(self, rows: Rows, centers: Array, bits: int | None = None) -> None: ...
    def arrange(self, order: Array, /) -> None: ...
