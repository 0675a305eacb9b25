from typing import final

from .greedy import Greedy
from .rejection import Sampler

@final
class TileGreedy(Greedy):
    def __init__(
        self, sampler: Sampler, trials: int | None, rows_per_center: int, bits: int, divides: bool
    ) -> None: ...
