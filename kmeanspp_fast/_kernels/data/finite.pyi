from typing import final

from .rows import Rows

@final
class FiniteCheck:
    passed: bool
    def __init__(self, rows: Rows) -> None: ...
