"""Names for the types that the package passes around."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
type MatrixLike = Any  # anything that _input.as_matrix reads
type RandomState = int | np.random.Generator | np.random.RandomState | None
