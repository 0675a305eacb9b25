from .._types import Array
from .lloyd import Strategy
from .nearest import Search

def packed_row_bytes(d: int, bits: int) -> int: ...

class PackedRows(Strategy):
    def __init__(self, search: Search, labels: Array, bits: int) -> None: ...
