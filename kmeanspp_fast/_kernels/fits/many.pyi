from typing import final

from ..._util.types import Array

@final
class SmallProblems:
    def __init__(
        self,
        problems: Array | list[Array],
        chosen: Array,
        starts: Array,
        centers: Array,
        labels: Array,
        inertia: Array,
        n_threads: int,
    ) -> None: ...
    def assign(self, distances: Array | None, /) -> None: ...
    def fit(
        self,
        weights: Array | None,
        sizes: Array,
        totals: Array,
        n_iter: Array,
        converged: Array,
        seed: int,
        trials: int,
        n_init: int,
        max_iter: int,
        tol: float,
    ) -> None: ...
