from ..._util.types import Array
from ..search.nearest import Search
from .hamerly import Hamerly

class CachedHamerly(Hamerly):
    def __init__(self, search: Search, labels: Array, cache_after: float) -> None: ...
