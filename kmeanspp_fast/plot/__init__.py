"""Pictures of clusterings, with matplotlib. Each function draws on `ax`, or on a new figure, and
returns the axes."""

from .._util.options import missing_extra

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise missing_extra("plots", "matplotlib", "plot") from error

from ._clusters import clusters
from ._profile import profile
from ._scores import silhouette, sweep
from ._seeding import seeding

__all__ = ["clusters", "profile", "seeding", "silhouette", "sweep"]
