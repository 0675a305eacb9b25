from ..._util.types import Array
from ..search.nearest import Search
from .strategy import Strategy

def packed_row_bytes(d: int, bits: int) -> int: ...

class PackedRows(Strategy):
    def __init__(self, search: Search, labels: Array, bits: int) -> None: ...
