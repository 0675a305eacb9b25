from typing_extensions import disjoint_base

from ..._util.types import Array

@disjoint_base
class Rows:
    n: int
    d: int
    given_d: int
    on_sphere: bool
    is_float64: bool
    contiguous: bool
    def __init__(
        self,
        arrays: tuple[Array, ...],
        is_float64: bool,
        weights: Array | None,
        selection: Array | None,
        n_threads: int,
        normalize: bool = False,
        scaling: Array | None = None,
    ) -> None: ...
    def copy(self, indices: Array, out: Array) -> None: ...
