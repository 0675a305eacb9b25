from ..._util.types import Array
from ..search.direct import DirectSearch
from .strategy import Strategy

MOST_PAIRED_CENTERS: int

class PairBounds(Strategy):
    def __init__(self, search: DirectSearch, labels: Array) -> None: ...
