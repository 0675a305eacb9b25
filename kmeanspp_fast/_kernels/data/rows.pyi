from ..._util.types import Array

class Rows:
    n: int
    d: int
    given_d: int
    wide: bool
    contiguous: bool
    def __init__(
        self,
        arrays: tuple[Array, ...],
        wide: bool,
        weights: Array | None,
        selection: Array | None,
        n_threads: int,
        unit: bool = False,
    ) -> None: ...
    def copy(self, indices: Array, out: Array) -> None: ...
