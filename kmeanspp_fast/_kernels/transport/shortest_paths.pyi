from typing import final

from ..._util.types import Array
from ..search.tables import DistanceTable

@final
class Transport:
    def __init__(
        self, table: DistanceTable, limits: Array, prices: Array, labels: Array
    ) -> None: ...
    def survey(self, has_labels: bool, /) -> float: ...
    def balance(self) -> None: ...
