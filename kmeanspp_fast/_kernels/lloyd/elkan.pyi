from ..._util.types import Array
from ..search.direct import DirectSearch
from .strategy import Strategy

MAX_ELKAN_CENTERS: int

class Elkan(Strategy):
    def __init__(self, search: DirectSearch, labels: Array) -> None: ...
