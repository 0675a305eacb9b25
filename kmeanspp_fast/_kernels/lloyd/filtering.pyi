from typing import final

from ..data.rows import Rows
from .strategy import Strategy

def filtering_row_bytes(rows: Rows) -> int: ...

@final
class Filtering(Strategy):
    in_range: bool
