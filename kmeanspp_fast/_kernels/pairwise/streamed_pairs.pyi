from ..._util.types import Array
from ..data.rows import Rows
from .all_pairs import Term

class StreamedPairs:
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
