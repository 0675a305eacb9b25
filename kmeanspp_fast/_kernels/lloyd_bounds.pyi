from .._types import Array
from .lloyd import Strategy
from .nearest import Search

class OneBound(Strategy):
    def __init__(self, search: Search, labels: Array, keep_after: float | None = None) -> None: ...
