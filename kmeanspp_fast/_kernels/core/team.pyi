from typing import final

def openmp_threads() -> int: ...
def end_openmp_threads() -> bool: ...

@final
class Team:
    size: int
