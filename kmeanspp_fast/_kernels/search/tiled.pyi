from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

MOST_SHORT_COLUMNS: int
MOST_TILED_COLUMNS: int

class TileSearch(Search):
    def __init__(self, rows: Rows, centers: Array, bits: int | None = None) -> None: ...
    def arrange(self, order: Array, /) -> None: ...
