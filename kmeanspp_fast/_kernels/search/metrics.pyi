from collections.abc import Callable
from typing import final

from typing_extensions import disjoint_base

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

@disjoint_base
class MetricSearch(Search): ...

@final
class ManhattanSearch(MetricSearch): ...

@final
class CalledSearch(MetricSearch):
    def __init__(
        self,
        rows: Rows,
        centers: Array,
        function: Callable[[int, Array], float],
        errors: list[BaseException],
    ) -> None: ...
