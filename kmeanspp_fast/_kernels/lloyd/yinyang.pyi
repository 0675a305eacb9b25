from ..._util.types import Array
from ..search.tiled import TileSearch
from .strategy import Strategy

GROUP_UNIT: int
MOST_GROUPED_TASK_ROWS: int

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
        most_task_rows: int = ...,
        always_gather: bool = False,
    ) -> None: ...
