from typing import final

from ..._util.types import Array
from ..search.nearest import Search

@final
class RunningMeans:
    def __init__(self, search: Search, counts: Array) -> None: ...
    def replace(self, labels: Array, indices: Array) -> float: ...
    def absorb(self, labels: Array, weight_unit: float) -> float: ...
