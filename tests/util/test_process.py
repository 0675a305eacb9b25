"""Behaviour as part of a process, each in a real one."""

import os
import subprocess
import sys

import pytest
from support import run_python

from kmeanspp_fast._kernels.core.team import openmp_threads
from kmeanspp_fast._util.threads import MAX_THREADS, cpu_quota, thread_count

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
parallel = pytest.mark.skipif(openmp_threads() < 2, reason="needs OpenMP and two CPUs")
DATA = "import os, numpy as np; X = np.random.default_rng(0).random((50_000, 20))\n"


@linux
@pytest.mark.parametrize(
    "parent",
    [
        "import kmeanspp_fast as kf; kf.kmeans(X, 8, n_threads=2)",
        "import kmeanspp_fast, sklearn.cluster; sklearn.cluster.KMeans(8, max_iter=2).fit(X)",
        "import sklearn.cluster; sklearn.cluster.KMeans(8, max_iter=2).fit(X)",
        # The system's own runtime, as a library built on this machine would use it.
        "import ctypes, ctypes.util\n"
        "if name := ctypes.util.find_library('gomp'):\n"
        "    task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)\n"
        "    ctypes.CDLL(name).GOMP_parallel(task, None, 2, 0)",
    ],
)
def test_a_forked_child_can_cluster(parent):
    script = f"""{DATA}{parent}
def fit():
    import kmeanspp_fast as kf
    return kf.kmeans(X, 8, max_iter=5, random_state=0, n_threads=2).inertia
if os.fork() == 0:
    import signal
    signal.alarm(60)
    print(fit(), flush=True)
    os._exit(0)
assert os.wait()[1] == 0
print(fit())
"""
    in_child, in_parent = run_python(script).split()
    assert in_child == in_parent


@linux
@parallel
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize("parent", ["", "fit()"], ids=["imported in the worker", "used before"])
def test_workers_of_a_pool_get_their_threads(method, parent, tmp_path):
    (tmp_path / "script.py").write_text(f"""{DATA}
import multiprocessing
def fit():
    import time, kmeanspp_fast as kf
    time.sleep(0.5)  # outlasts any narrowing of the teams, on a busy machine
    before = len(os.listdir("/proc/self/task"))
    inertia = kf.kmeans(X, 8, max_iter=5, random_state=0, n_threads=2).inertia
    return inertia, len(os.listdir("/proc/self/task")) - before
{parent}
if __name__ == "__main__":
    with multiprocessing.get_context({method!r}).Pool(1) as pool:
        inertia, started = pool.apply(fit)
    print(inertia == fit()[0], started)
""")
    printed = subprocess.check_output(
        [sys.executable, tmp_path / "script.py"], text=True, timeout=60
    )
    # A spawned worker runs the parent's line again, and so has started its thread already.
    assert printed.split() == ["True", "0" if parent and method == "spawn" else "1"]


@pytest.mark.parametrize(
    "call",
    [
        "kf.kmeans_plusplus(X, 30_000)",
        "kf.kmeans_plusplus(X, len(X), n_local_trials=1)",
        "kf.assign(X, X)",
        "kf.assign(X, X, n_threads=1)",
        "kf.assign(X.reshape(-1, 4), X[:, :4])",
        "kf.kmeans(X, 2000, init='random', n_init=10**6)",
        "kf.kmeans_many(X.reshape(-1, 500, 8), 20, n_init=10**4)",
        "kf.codebook(X, 100_000, effort='best')",
        "kf.assign(X[:, :2] ** 9, X[:5000, :2], max_size=300)",
        "kf.kmedoids(X[:200_000], 9, effort='best')",
        "model.fit(X)",
    ],
)
def test_ctrl_c(call):
    """Each call would take many seconds. Its delay is measured in benchmarks, not here."""
    script = f"""
        import signal, threading, numpy as np, kmeanspp_fast as kf
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((1_500_000, 64), np.float32)
        model = kf.KMeans(500, n_init=10**6)
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted", [name for name in vars(model) if name.endswith("_")])
        print(kf.kmeans(X[:999], 3, random_state=0).converged)
    """
    assert run_python(script, timeout=45).split("\n") == ["interrupted []", "True"]


def test_calls_release_the_gil():
    """With switching all but off, another thread can run only if the call lets it."""
    script = f"""{DATA}
import sys, threading, kmeanspp_fast as kf
sys.setswitchinterval(1000)
search = kf._ops.dispatch.make_search(kf._data.memory.Data(X), X[:5000])
labels, go, ran = np.empty(len(X), np.int32), threading.Event(), []
threading.Thread(target=lambda: (go.wait(), ran.append(True))).start()
go.set()
for _ in range(20):
    search.assign(labels)
print(ran)
"""
    assert run_python(script) == "[True]"


def test_concurrent_calls_agree():
    script = f"""{DATA}
import kmeanspp_fast as kf
from concurrent.futures import ThreadPoolExecutor
def fit(seed):
    return kf.kmeans(X, 8 + 100 * (seed % 4), max_iter=4, random_state=seed).centers.tobytes()
with ThreadPoolExecutor(6) as pool:
    print(list(pool.map(fit, range(12))) == list(map(fit, range(12))))
"""
    assert run_python(script) == "True"


def test_a_memory_map_is_read_and_then_let_go(tmp_path):
    """Windows refuses to delete a file that is still mapped."""
    script = f"""{DATA}
import kmeanspp_fast as kf
np.save(path := {str(tmp_path / "rows.npy")!r}, X)
mapped = np.load(path, mmap_mode="r")
fits = [kf.kmeans(rows, 9, max_iter=3, random_state=0) for rows in (X, mapped)]
del mapped
os.remove(path)
print(fits[0].inertia == fits[1].inertia)
"""
    assert run_python(script) == "True"


def test_many_threads_share_one_model():
    """On a free-threaded Python they truly overlap, and the import must not bring the GIL back."""
    script = f"""{DATA}
import sys, sysconfig, kmeanspp_fast as kf
from concurrent.futures import ThreadPoolExecutor
assert sys._is_gil_enabled() != bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
options = dict(max_iter=2, random_state=0)
models = [kf.kmeans(X, 300, **options), kf.kmeans(X, 9, scale=True, trim=0.1, **options)]
models += [kf.kmedians(X, 9, **options), kf.kmeans(X, 50, metric="cosine", **options)]
def is_right(turn):
    model, rows = models[turn % 4], slice(turn, turn + (3000 if turn % 50 < 4 else turn % 7 + 1))
    if turn % 9 == 0:
        model.centers  # which makes the packed ones suspect
    return (model.predict(X[rows]) == model.labels[rows]).all()
with ThreadPoolExecutor(8) as pool:
    print(all(pool.map(is_right, range(4000))))
"""
    assert run_python(script) == "True"


def test_a_build_without_openmp_says_so(monkeypatch):
    monkeypatch.setattr("kmeanspp_fast._util.threads.openmp_threads", lambda: 0)
    assert thread_count(1) == thread_count(None, work=100) == 1
    with pytest.warns(RuntimeWarning, match="built without OpenMP.*brew install libomp"):
        assert thread_count(None) == 1


@linux
@parallel
@pytest.mark.parametrize(
    ("setup", "options", "environment", "started"),
    [
        ("", "", {"OMP_NUM_THREADS": "2"}, 1),
        ("", "n_threads=1", {}, 0),
        ("", "n_threads=5", {}, 4),
        ("", "", {"OMP_NUM_THREADS": "1"}, 0),
        ("import threadpoolctl; threadpoolctl.threadpool_limits(1)", "", {}, 0),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", "", {}, 0),
        ("", "", {"PYTHON_CPU_COUNT": "1"}, 0),
        ("kf._util.threads.cpu_quota = lambda: 1", "", {}, 0),
        ("X = X[:100]", "", {}, 0),
    ],
)
def test_threads_started(setup, options, environment, started):
    if started == 1 and cpu_quota() < 2:
        pytest.skip("this container has one CPU's worth of time")
    script = f"""{DATA}
import kmeanspp_fast as kf
{setup}
before = len(os.listdir("/proc/self/task"))
kf.assign(X, X[:8], {options})  # a single job, which no earlier wait can have narrowed
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert int(run_python(script, **environment)) == started


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, MAX_THREADS),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "50000\n"}, 1),
        ("3:cpuacct,cpu:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "200000\n"}, 2),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, MAX_THREADS),
        ("", {}, MAX_THREADS),
    ],
)
def test_cpu_quota(tmp_path, membership, files, expected):
    files = files | {"self": membership, "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(os.fspath(tmp_path), os.fspath(tmp_path / "self")) == expected


def test_importing_needs_numpy_alone():
    script = """
        import sys, numpy
        before = set(sys.modules)
        import kmeanspp_fast as kf
        kf.kmeans([[0], [1], [5]], 2)
        new = {name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
        print(sorted(name for name in new if "cython" not in name), "numpy.random" in sys.modules)
    """
    assert run_python(script) == "['kmeanspp_fast'] False"


def test_estimators_name_their_extra():
    script = "import sys; sys.modules['sklearn'] = None; import kmeanspp_fast as kf; kf.KMeans"
    with pytest.raises(AssertionError, match=r"need scikit-learn, from the extra \[sklearn\]"):
        run_python(script)


@pytest.mark.parametrize(
    "order", ["kmeanspp_fast, sklearn.cluster, faiss", "faiss, sklearn.cluster, kmeanspp_fast"]
)
def test_beside_other_libraries_with_their_own_openmp(order):
    script = f"""
        import {order}, numpy as np
        X = np.random.default_rng(0).random((20_000, 16), np.float32)
        for _ in range(2):
            ours = kmeanspp_fast.kmeans(X, 20, init=X[:20], max_iter=5)
            theirs = sklearn.cluster.KMeans(20, init=X[:20], max_iter=5).fit(X)
            found = faiss.knn(X, ours.centers, 1)[1][:, 0]
        print(min((ours.labels == other).mean() for other in (theirs.labels_, found)) > 0.99)
    """
    assert run_python(script) == "True"
