from typing import final

from ..._util.types import Array
from .greedy import Greedy
from .rejection import Sampler

@final
class TileGreedy(Greedy):
    def __init__(
        self,
        sampler: Sampler,
        candidates: Array,
        trials: int | None,
        rows_per_center: int,
        bits: int,
    ) -> None: ...
