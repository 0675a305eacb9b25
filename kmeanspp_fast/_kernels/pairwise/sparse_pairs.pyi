from .._types import Array
from .pairs import Term
from .rows import Rows

class SparsePairs:
    def __init__(
        self,
        rows: Rows,
        starts: Array,
        shares: Array,
        term: Term,
        limit: float,
        own: Array,
        other: Array,
    ) -> None: ...
