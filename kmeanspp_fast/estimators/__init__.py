"""Drop-in replacements for scikit-learn's k-means estimators, and estimators for its relatives."""

from .._util.options import missing_extra

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise missing_extra("estimators", "scikit-learn", "sklearn") from error

from ._bisecting import BisectingKMeans
from ._kmeans import KMeans, k_means
from ._minibatch import MiniBatchKMeans
from ._relatives import KMedians, KMedoids, KModes, KPrototypes

__all__ = [
    "BisectingKMeans",
    "KMeans",
    "KMedians",
    "KMedoids",
    "KModes",
    "KPrototypes",
    "MiniBatchKMeans",
    "k_means",
]
