"""A model of the speed-up on many cores, measured on one.

The call plans for so many threads, but each task of its parallel loop runs on this one, and is
timed. The tasks are then scheduled on ideal cores as the loop would schedule them, and each fork
gets a fixed cost. The model knows nothing of memory bandwidth, shared caches or clock speeds.
"""

import time

import numpy as np

import kmeanspp_fast as kf
from kmeanspp_fast._kernels.core.team import time_tasks

from .common import OURS, Benchmark, Case

FORK_SECONDS = 5e-6  # assumed, for waking and joining threads that spin
MAX_TASKS = 1 << 24
CALLS = {
    "plain": lambda X, k, **o: kf.kmeans_plusplus(X, k, n_local_trials=1, random_state=0, **o),
    "greedy": lambda X, k, **o: kf.kmeans_plusplus(X, k, random_state=0, **o),
    "fit": lambda X, k, **o: kf.kmeans(X, k, random_state=0, **o),
    "fast": lambda X, k, **o: kf.kmeans(X, k, random_state=0, effort="fast", **o),
}


def makespan(seconds, n_cores):
    """Each core starts on its own run of the tasks, and then takes from the runs after it."""
    ends = [len(seconds) * (core + 1) // n_cores for core in range(n_cores)]
    nexts, clocks, queues = [0, *ends[:-1]], np.zeros(n_cores), list(range(n_cores))
    for _ in seconds:
        core = clocks.argmin()
        while nexts[queues[core]] == ends[queues[core]]:
            queues[core] = (queues[core] + 1) % n_cores
        clocks[core] += seconds[nexts[queues[core]]]
        nexts[queues[core]] += 1
    return clocks.max()


def modelled_seconds(call, n_cores):
    """`call` takes a number of threads. Each serial or parallel part is the least of three runs."""
    timings, runs, serial = np.zeros(MAX_TASKS), [], []
    for _ in range(3):
        began = time.perf_counter()
        count = time_tasks(lambda: call(n_cores), timings)
        elapsed = time.perf_counter() - began
        assert count <= MAX_TASKS
        runs.append(timings[:count].copy())
        serial.append(elapsed - runs[-1][runs[-1] >= 0].sum())
    seconds = np.min(runs, axis=0) if len({len(run) for run in runs}) == 1 else runs[-1]
    jobs = np.split(seconds, np.flatnonzero(seconds < 0) + 1)[:-1]
    return min(serial) + sum(makespan(job[:-1].tolist(), n_cores) + FORK_SECONDS for job in jobs)


class ManyCores(Benchmark):
    params = (
        [*CALLS, "assign"],
        [
            Case("blobs", 200_000, 2, 500, "float64"),
            Case("patches", 4_000_000, 3, 64, "float32"),
            Case("patches", 200_000, 108, 1024, "float32"),
            Case("words", 20_000, 20_000, 50, "float32"),
        ],
        [8, 32, 64],
        [OURS, "one thread"],
    )
    param_names = ("task", "case", "cores", "library")

    def prepare(self, task, case, cores, library):
        X = case.make()
        start = case.start(X)
        call = CALLS.get(task, lambda X, k, **options: kf.assign(X, start, **options))
        self.call = lambda n_threads: call(X, case.k, n_threads=n_threads)

    def track_time_modelled(self, task, case, cores, library):
        return modelled_seconds(self.call, cores if library == OURS else 1)

    track_time_modelled.unit = "seconds"
