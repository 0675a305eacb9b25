from typing import final

from ..._util.types import Array
from ..search.tables import DistanceTable

SWAP_BATCH: int

@final
class FasterPAM:
    cost: float
    def __init__(
        self,
        medoids: DistanceTable,
        batch: DistanceTable,
        indices: Array,
        n_fixed: int,
        starts: Array,
        radii: Array,
    ) -> None: ...
    def describe(self, labels: Array, distances: Array) -> None: ...
    def sweep(self, candidates: Array, /) -> int: ...
