from collections.abc import Callable
from typing import final

from ..._util.types import Array
from ..search.nearest import Search
from .greedy import Greedy
from .rejection import Sampler

@final
class RowGreedy(Greedy):
    def __init__(
        self,
        sampler: Sampler,
        trials: int | None,
        rows_per_center: int,
        search_for: Callable[[Array], Search] | None = None,
    ) -> None: ...
