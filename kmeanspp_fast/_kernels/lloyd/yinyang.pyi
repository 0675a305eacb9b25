from typing import final

from ..._util.types import Array
from ..search.tiled import TiledSearch
from .strategy import BoundedStrategy

GROUP_BOUND_BYTES: int
GROUP_UNIT: int
MAX_GROUPED_TASK_ROWS: int

@final
class Yinyang(BoundedStrategy):
    search: TiledSearch
    group_size: int
    def __init__(
        self,
        search: TiledSearch,
        labels: Array,
        group_size: int,
        n_epochs: int,
        cache_bytes: int,
        max_task_rows: int = ...,
        always_gather: bool = False,
    ) -> None: ...
