from typing import final

from ..._util.types import Array
from ..search.direct import DirectSearch
from .strategy import RowBounds

ELKAN_CENTER_LIMIT: int

def elkan_row_bytes() -> int: ...

@final
class Elkan(RowBounds):
    def __init__(self, search: DirectSearch, labels: Array) -> None: ...
