from typing import final

from ..._util.types import Array
from ..search.nearest import Search
from .strategy import BoundedStrategy

def packed_row_bytes(d: int, bits: int) -> int: ...

@final
class PackedRows(BoundedStrategy):
    def __init__(self, search: Search, labels: Array, bits: int) -> None: ...
