from typing_extensions import disjoint_base

from .means import ClusterMeans

@disjoint_base
class Sums(ClusterMeans): ...
