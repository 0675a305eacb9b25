from .rows import Rows

class Screen:
    passed: bool
    def __init__(self, rows: Rows) -> None: ...
