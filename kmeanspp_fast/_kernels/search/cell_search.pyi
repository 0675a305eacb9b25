from typing import final

from ..._util.types import Array
from ..data.rows import Rows

LIST_LENGTH: int

@final
class CellSearch:
    def __init__(
        self,
        rows: Rows,
        middles: Array,
        centers: Array,
        firsts: Array,
        labels: Array,
        distances: Array,
        bits: int,
    ) -> None: ...
    @property
    def scale(self) -> float: ...
    def offer(self, order: Array, starts: Array) -> None: ...
