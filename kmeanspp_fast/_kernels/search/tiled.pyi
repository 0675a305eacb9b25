from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

MAX_SHORT_COLUMNS: int
MAX_TILED_COLUMNS: int

class TiledSearch(Search):
    def __init__(self, rows: Rows, centers: Array, bits: int | None = None) -> None: ...
    def arrange(self, order: Array, /) -> None: ...
