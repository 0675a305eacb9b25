from ..._util.types import Array
from .nearest import Search

class BoxPass:
    in_range: bool
    def __init__(self, search: Search, labels: Array, run_rows: int) -> None: ...
