from collections.abc import Callable
from typing import final

from typing_extensions import disjoint_base

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

@disjoint_base
class MetricSearch(Search):
    def __init__(self, rows: Rows, centers: Array, squares: bool) -> None: ...

@final
class SparseManhattan(MetricSearch): ...

@final
class CalledSearch(MetricSearch):
    error: BaseException | None
    def __init__(
        self, rows: Rows, centers: Array, squares: bool, function: Callable[[int, Array], float]
    ) -> None: ...
