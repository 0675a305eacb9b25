from .greedy import Greedy
from .nearest import Search
from .seeding import Sampler

class RowGreedy(Greedy):
    def __init__(
        self, sampler: Sampler, candidates: Search, trials: int | None, rows_per_center: int
    ) -> None: ...
