"""Exact k-means++ seeding and k-means, several times faster on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._util import forks as _forks  # noqa: F401  (it must come before the kernels load OpenMP)

# isort: split
from . import reference
from ._api.codebooks import codebook, kmeans_many
from ._api.config import show_config
from ._api.functions import assign, kmeans
from ._api.medoids import kmedoids
from ._api.relatives import kmedians, kmodes, kprototypes
from ._api.seeding import init_centers, kmeans_plusplus
from ._data.concatenation import concat
from ._model.clustering import Clustering
from ._model.clusterings import Clusterings
from ._selection.result import Sweep
from ._selection.silhouette import silhouette_score
from ._selection.sweep import choose_k
from ._selection.xmeans import xmeans
from ._util.progress import ProgressEvent
from ._util.result import FewDistinctRowsWarning, RangeEdgeWarning

# What needs an extra is left out, so that `import *` works without it.
__all__ = [
    "Clustering",
    "Clusterings",
    "FewDistinctRowsWarning",
    "ProgressEvent",
    "RangeEdgeWarning",
    "Sweep",
    "assign",
    "choose_k",
    "codebook",
    "concat",
    "init_centers",
    "kmeans",
    "kmeans_many",
    "kmeans_plusplus",
    "kmedians",
    "kmedoids",
    "kmodes",
    "kprototypes",
    "reference",
    "show_config",
    "silhouette_score",
    "xmeans",
]

_ESTIMATORS = (
    "BisectingKMeans", "KMeans", "KMedians", "KMedoids", "KModes", "KPrototypes", "MiniBatchKMeans",
    "k_means",
)  # fmt: skip


def unpickle(name: str) -> Any:
    """A blank instance of a public class. Pickles call this by name, so it must stay."""
    return object.__new__(getattr(import_module(__name__), name))


if TYPE_CHECKING:
    from . import plot as plot
    from .estimators import BisectingKMeans as BisectingKMeans
    from .estimators import KMeans as KMeans
    from .estimators import KMedians as KMedians
    from .estimators import KMedoids as KMedoids
    from .estimators import KModes as KModes
    from .estimators import KPrototypes as KPrototypes
    from .estimators import MiniBatchKMeans as MiniBatchKMeans
    from .estimators import k_means as k_means

    __version__: str
else:

    def __getattr__(name: str) -> Any:
        if name == "__version__":  # importlib.metadata takes longer to import than this package
            return import_module("importlib.metadata").version(__name__)
        if name == "plot":
            return import_module(".plot", __name__)
        if name not in _ESTIMATORS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(".estimators", __name__), name)
        return value
