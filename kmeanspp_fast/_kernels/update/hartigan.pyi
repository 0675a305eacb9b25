from typing import final

from ..._util.types import Array
from .sums import Sums

@final
class RowMoves:
    def __init__(self, sums: Sums, labels: Array, hartigan: bool) -> None: ...
    def sweep(self) -> int: ...
