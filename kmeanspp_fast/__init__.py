"""Exact k-means++ seeding and k-means, several times faster on a CPU."""

from . import reference
from ._api import assign, init_centers, kmeans, kmeans_plusplus
from ._config import show_config
from ._result import Clustering, FewDistinctRowsWarning

__version__ = "0.1.0"

__all__ = [
    "Clustering",
    "FewDistinctRowsWarning",
    "assign",
    "init_centers",
    "kmeans",
    "kmeans_plusplus",
    "reference",
    "show_config",
]
