from typing_extensions import disjoint_base

@disjoint_base
class Greedy:
    def draw_until(self, count: int, /) -> int: ...

def default_trials(k: int, /) -> int: ...
