"""Names for the types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
MatrixLike: TypeAlias = Any  # anything that _input.as_matrix reads
# Quoted, because importing numpy.random would double this package's import time.
RandomState: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"
