from typing import final

from .rows import Rows

@final
class Screen:
    passed: bool
    def __init__(self, rows: Rows) -> None: ...
