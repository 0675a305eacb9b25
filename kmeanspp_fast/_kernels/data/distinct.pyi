from typing import final

from ..._util.types import Array
from .rows import Rows

@final
class TopRows:
    def __init__(self, rows: Rows, ranks: Array, limit: int) -> None: ...
    def found(self) -> list[tuple[int, int]]: ...
    def relabel(self, targets: Array, labels: Array) -> None: ...
