"""scikit-learn's own k-means tests, loaded from its installed copy, on our classes.

They run in a child pytest, under scikit-learn's fixtures. As a plugin there, this file swaps the
classes in and leaves out the tests that reach for private names.
"""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.cluster

import kmeanspp_fast as kf

PRIVATE_ATTRIBUTE = re.compile(r"\._[a-z]")
# Test name -> why ours differs. Each is also in docs/guide/scikit-learn.md.
EXCEPTIONS = {
    "test_kmeans_plusplus_sparse_int64_indices": "64-bit indices work, and are not refused"
}


def pytest_configure():
    for name in ("KMeans", "MiniBatchKMeans", "BisectingKMeans", "k_means", "kmeans_plusplus"):
        setattr(sklearn.cluster, name, getattr(kf, name))


def _is_public(item):
    source = inspect.getsource(item.function)
    private = [
        name
        for name, value in vars(item.module).items()
        for home in [
            value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
        ]
        if name[0] == "_" and str(home).startswith("sklearn.cluster._")
    ]
    return not (PRIVATE_ATTRIBUTE.search(source) or set(private) & set(re.findall(r"\w+", source)))


def pytest_collection_modifyitems(items):
    items[:] = filter(_is_public, items)
    for item in items:
        estimators = [v for n, v in vars(item.module).items() if n.endswith("KMeans")]
        assert all(estimator.__module__.startswith("kmeanspp_fast") for estimator in estimators)
        if reason := EXCEPTIONS.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason))


@pytest.mark.parametrize(
    ("file", "least"), [("test_k_means.py", 200), ("test_bisect_k_means.py", 15)]
)
def test_scikit_learns_tests_pass(file, least, tmp_path):
    path = Path(sklearn.cluster.__file__).parent / "tests" / file
    child = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            Path(__file__).stem,
            "-p",
            "no:cacheprovider",
            path,
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.fspath(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout[-6000:] + child.stderr
    counts = {word: int(n) for n, word in re.findall(r"(\d+) (\w+)", child.stdout.splitlines()[-1])}
    print(counts)
    assert counts["passed"] >= least
    assert counts.get("xfailed", 0) <= 0.03 * counts["passed"]
