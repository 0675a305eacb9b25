from typing import final

from ..._util.types import Array
from ..search.nearest import Search
from .hamerly import Hamerly

def hamerly_cache_row_bytes(d: int) -> int: ...

@final
class CachedHamerly(Hamerly):
    def __init__(self, search: Search, labels: Array, cache_after: float) -> None: ...
