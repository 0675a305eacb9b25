from .._types import Array
from .assign import TileSearch
from .lloyd import Strategy

GROUP_UNIT: int

class GroupBounds(Strategy):
    search: TileSearch
    group_size: int
    def __init__(
        self,
        search: TileSearch,
        labels: Array,
        group_size: int,
        n_epochs: int,
        kept_bytes: int,
        always_gather: bool = False,
    ) -> None: ...
