from collections.abc import Callable
from typing import final

from ..._util.types import Array

def openmp_threads() -> int: ...
def end_openmp_threads() -> bool: ...
def time_tasks(call: Callable[[], object], seconds: Array) -> int: ...

@final
class Team:
    size: int
