"""Exact k-means++ seeding and k-means, several times faster on a CPU."""

from typing import TYPE_CHECKING, Any

from . import reference
from ._api import assign, init_centers, kmeans, kmeans_plusplus
from ._config import show_config
from ._progress import ProgressEvent
from ._result import Clustering, FewDistinctRowsWarning

__version__ = "0.1.0"

# The estimators are left out, so that `import *` works without scikit-learn.
__all__ = [
    "Clustering",
    "FewDistinctRowsWarning",
    "ProgressEvent",
    "assign",
    "init_centers",
    "kmeans",
    "kmeans_plusplus",
    "reference",
    "show_config",
]

_ESTIMATORS = ("BisectingKMeans", "KMeans", "MiniBatchKMeans", "k_means")

if TYPE_CHECKING:
    from .estimators import BisectingKMeans as BisectingKMeans
    from .estimators import KMeans as KMeans
    from .estimators import MiniBatchKMeans as MiniBatchKMeans
    from .estimators import k_means as k_means
else:

    def __getattr__(name: str) -> Any:
        if name not in _ESTIMATORS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import estimators

        value = globals()[name] = getattr(estimators, name)
        return value
