"""No result depends on the caller's floating-point mode, and the mode is put back."""

import contextlib
import ctypes
import ctypes.util
import platform
import sys
import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_result, problems, run_python

import kmeanspp_fast as kf
from kmeanspp_fast import reference

# Which 32-bit word of glibc's fenv_t holds the control register, and the bits to set in it.
WORD, MODES = {
    "x86_64": (7, {"flush": 0x8040, "denormals are zero": 0x40, "down": 0x2000, "up": 0x4000}),
    "aarch64": (0, {"flush": 1 << 24, "down": 2 << 22, "up": 1 << 22}),
}.get(platform.machine(), (0, {}))
if platform.libc_ver()[0] != "glibc" or not MODES:
    pytest.skip("sets the mode through glibc's own layout", allow_module_level=True)
LIBM = ctypes.CDLL("libm.so.6")


def environment():
    words = (ctypes.c_uint32 * 8)()
    LIBM.fegetenv(words)
    return words


def set_mode(mode):
    words = environment()
    words[WORD] |= MODES[mode]
    LIBM.fesetenv(words)


@contextlib.contextmanager
def float_mode(mode):
    before = environment()
    set_mode(mode)
    try:
        yield
        assert environment()[WORD] & MODES[mode] == MODES[mode]
    finally:
        LIBM.fesetenv(before)


def test_the_mode_takes_effect():
    tiny = np.float32([1e-42])
    with float_mode("flush"):
        doubled = tiny * 2
    assert doubled == 0 < tiny * 2


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("n", [1, 50, 50_000])
@pytest.mark.parametrize(("dtype", "far"), [("f4", 9), ("f2", 1e-6), ("f4", 1e-44), ("f8", 1e-161)])
def test_rows_on_a_center(mode, n, dtype, far):
    centers = np.array([[far] * 3, [0] * 3], dtype)
    X = centers[np.arange(1, n + 1) % 2]
    with float_mode(mode):
        labels = kf.assign(X, centers)
    np.testing.assert_array_equal(labels, np.arange(1, n + 1) % 2)


@given(problems(), st.sampled_from(sorted(MODES)), st.booleans())
def test_any_problem(problem, mode, sparse):
    X, centers, rng = problem
    rows = scipy.sparse.csr_array(X) if sparse else X
    options = {"max_iter": 4, "random_state": 0, "sample_weight": 1e-310 * (1 + rng.random(len(X)))}
    k = min(len(centers), len(X))
    with warnings.catch_warnings(action="ignore", category=kf.FewDistinctRowsWarning):
        with float_mode(mode):
            labels, result = kf.assign(X, centers, n_threads=3), kf.kmeans(rows, k, **options)
        assert_same_result(result, kf.kmeans(rows, k, **options))
    np.testing.assert_array_equal(labels, reference.assign(X, centers))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "call",
    [
        lambda X: kf.kmeans_plusplus(X, 5, random_state=0)[1],
        lambda X: kf.init_centers(X, 5, "lbg"),
        lambda X: kf.choose_k(X, [3], random_state=0).table["bic"],
        lambda X: kf.xmeans(X, 9, random_state=0).centers,
        lambda X: kf.silhouette_score(X, np.arange(len(X)) % 3),
        lambda X: kf.KMeans(4, random_state=0).fit_transform(X),
        lambda X: kf.KMeans(4, random_state=0).fit(X).score(X),
        lambda X: kf.MiniBatchKMeans(4, random_state=0).fit(X).partial_fit(X).predict(X),
        lambda X: kf.BisectingKMeans(4, random_state=0).fit(X).predict(X),
    ],
)
def test_every_way_in(call, mode):
    X = np.float32(1e-41 * np.random.default_rng(0).standard_normal((400, 3)))
    expected = call(X)
    with float_mode(mode):
        found = call(X)
    np.testing.assert_array_equal(found, expected)


def test_an_error_puts_the_mode_back():
    with float_mode("flush"), pytest.raises(ValueError, match="NaN"):
        kf.kmeans([[0], [np.nan]], 1)


def test_a_callback_that_changes_the_mode():
    X = np.float32(1e-41 * np.random.default_rng(0).standard_normal((400, 3)))
    result = kf.kmeans(X, 4, random_state=0, progress=lambda event: set_mode("flush"))
    assert_same_result(result, kf.kmeans(X, 4, random_state=0))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulators cannot start a child")
@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="needs GCC's OpenMP")
def test_threads_that_another_library_started():
    """They inherit its mode, and keep it."""
    script = f"""
        import ctypes, sys; sys.path[:0] = {sys.path!r} + [{__file__.rpartition("/")[0]!r}]
        import numpy as np, kmeanspp_fast as kf
        from test_float_mode import WORD, environment, float_mode
        seen = []
        task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: seen.append(environment()[WORD]))
        in_parallel = lambda: ctypes.CDLL("libgomp.so.1").GOMP_parallel(task, None, 2, 0)
        with float_mode("flush"):
            in_parallel()
        X, centers = np.zeros((3_000_000, 3), "f4"), np.float32([[9, 9, 9], [0, 0, 0]])
        print(kf.assign(X, centers, n_threads=2).min())
        in_parallel()
        print(sorted(word & 0x40 for word in seen[2:]))
    """
    assert run_python(script).split("\n") == ["1", "[0, 64]"]
