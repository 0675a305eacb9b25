"""Reading new rows as a model's own were read."""

from .._data.centers import adopt_centers
from .._data.source import Source
from .._util.types import Array, MatrixLike

type Standardisation = tuple[Array, Array] | None  # the columns' means and scales


def ready_to_label(
    source: Source, centers: MatrixLike, standardisation: Standardisation, n_threads: int | None
) -> Array:
    """Set the source's dtype, scaling and threads. Returns the centres as it reads its rows."""
    adopted = adopt_centers(source, centers)
    source.use_threads(n_threads, len(adopted))
    if standardisation is None:
        return adopted
    source.standardise(*standardisation)
    assert source.scaling
    return source.scaling.apply(adopted)
