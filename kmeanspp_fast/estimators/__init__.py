"""Drop-in replacements for scikit-learn's k-means estimators."""

from .._util.options import missing_extra

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise missing_extra("estimators", "scikit-learn", "sklearn") from error

from ._bisecting import BisectingKMeans
from ._kmeans import KMeans, k_means
from ._minibatch import MiniBatchKMeans

__all__ = ["BisectingKMeans", "KMeans", "MiniBatchKMeans", "k_means"]
