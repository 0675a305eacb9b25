from enum import IntEnum

from typing_extensions import disjoint_base

from ..._util.types import Array
from ..data.rows import Rows

class Term(IntEnum):
    DISTANCE = 0
    SQUARE = 1
    WITHIN = 2

@disjoint_base
class AllPairs:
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
