"""Rows of any dtype and strides are read as NumPy would convert them."""

import numpy as np
import pytest

from kmeanspp_fast._data.memory import Data

LAYOUTS = [np.asarray, np.asfortranarray, lambda X: X[::-1, ::-2], lambda X: X[::3, 2:3]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("code", "fdebBhHiIlLqQ?")
def test_every_dtype_and_layout(code, layout):
    raw = np.random.default_rng(0).integers(256, size=(160, 21 * np.dtype(code).itemsize))
    X = layout(raw > 99 if code == "?" else raw.astype(np.uint8).view(code))
    data = Data(X)
    assert data.dtype == (np.float32 if code in "febB?" else np.float64)
    indices = np.arange(len(X))[::-1]
    with np.errstate(invalid="ignore"):
        expected = X[indices].astype(data.dtype)
    np.testing.assert_array_equal(data.take(indices), expected, strict=True)
    np.testing.assert_array_equal(data.subset(indices.copy()).take([2, 0]), expected[[2, 0]])


def test_every_float16():
    X = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 32)
    with np.errstate(invalid="ignore"):  # on Arm, NumPy reports signalling NaNs
        np.testing.assert_array_equal(Data(X).take(), X.astype(np.float32))
