from ..data.rows import Rows
from .strategy import Strategy

def filtering_row_bytes(rows: Rows) -> int: ...

class Filtering(Strategy):
    in_range: bool
