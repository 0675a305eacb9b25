from ..._util.types import Array
from ..search.direct import DirectSearch
from .strategy import Strategy

ELKAN_CENTER_LIMIT: int

def elkan_row_bytes() -> int: ...

class Elkan(Strategy):
    def __init__(self, search: DirectSearch, labels: Array) -> None: ...
