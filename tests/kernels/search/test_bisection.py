"""The search for one column, against the definition."""

import numpy as np
from hypothesis import given
from support import problems

from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.search.bisection import BisectionSearch


@given(problems(1))
def test_labels_are_exact(problem):
    X, centers, _ = problem
    search, labels = BisectionSearch(Data(X).rows(), centers), np.empty(len(X), np.int32)
    search.assign(labels)
    assert search.finite
    np.testing.assert_array_equal(labels, reference.assign(X, centers))
    X[-1] = np.nan
    search.assign(labels)
    assert not search.finite
