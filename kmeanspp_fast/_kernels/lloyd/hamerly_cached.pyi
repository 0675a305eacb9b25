from .._types import Array
from .lloyd_bounds import OneBound
from .nearest import Search

class KeptRows(OneBound):
    def __init__(self, search: Search, labels: Array, keep_after: float) -> None: ...
