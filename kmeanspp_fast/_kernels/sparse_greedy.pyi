from .._types import Array
from .greedy import Greedy
from .seeding import Sampler

class SparseGreedy(Greedy):
    def __init__(self, sampler: Sampler, candidates: Array, trials: int | None) -> None: ...
