from .._types import Array
from .direct import DirectSearch
from .lloyd import Strategy

MOST_PAIRED_CENTERS: int

class PairBounds(Strategy):
    def __init__(self, search: DirectSearch, labels: Array) -> None: ...
