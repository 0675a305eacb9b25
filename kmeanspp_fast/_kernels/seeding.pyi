from .._types import Array
from .nearest import Search

class Sampler:
    n_refreshes: int
    def __init__(self, search: Search, indices: Array, seed: int) -> None: ...
    def draw_all(self) -> int: ...
