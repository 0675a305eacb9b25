from typing import final

from ..._util.types import Array
from .rows import Rows

@final
class Nonzeros:
    def __init__(self, rows: Rows, max_share: float) -> None: ...
    def as_csr(self) -> tuple[Array, Array, Array] | None: ...
