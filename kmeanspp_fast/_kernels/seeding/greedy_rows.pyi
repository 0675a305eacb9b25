from typing import final

from ..search.nearest import Search
from .greedy import Greedy
from .rejection import Sampler

@final
class RowGreedy(Greedy):
    def __init__(
        self, sampler: Sampler, candidates: Search, trials: int | None, rows_per_center: int
    ) -> None: ...
