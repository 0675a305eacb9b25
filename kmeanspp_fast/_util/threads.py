"""How many threads a call may use."""

import itertools
import math
import os
from functools import cache

from .._kernels.core.team import openmp_threads
from .forks import has_inherited_pool, read_system_file
from .options import check_count, warn

# Rows x columns x centres under which a call stays serial without asking the system anything.
SERIAL_WORK = 50_000
MAX_THREADS = 1024
WITHOUT_OPENMP = (
    "kmeanspp_fast was built without OpenMP, and so runs on one thread: install OpenMP (on macOS, "
    "`brew install libomp`) and build it again, or pass n_threads=1"
)


@cache
def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> int:
    """The CPUs' worth of time that control groups allow, which OpenMP does not know of."""
    quota = MAX_THREADS
    for line in read_system_file(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = path.rstrip("/").split("/")
        # Version 1 may list a mount's controllers in one order, and name its folder in another.
        mounts = {controllers, "cpu,cpuacct", "cpu"} if controllers else {""}
        for mount, depth in itertools.product(mounts, range(len(parts))):  # ancestors' limits apply
            folder = "/".join([root, mount, *parts[: depth + 1]])
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            limit = " ".join(read_system_file(f"{folder}/{name}") for name in names).split()
            if len(limit) == 2 and limit[0].isdigit():
                quota = min(quota, math.ceil(int(limit[0]) / int(limit[1])))
    return quota


def thread_count(n_threads: int | None, work: float = math.inf) -> int:
    """The threads for a job, read afresh so that threadpoolctl and CPU affinity take effect."""
    if n_threads is not None:
        n_threads = check_count(n_threads, "n_threads")
    if work < SERIAL_WORK or n_threads == 1 or has_inherited_pool():
        return 1
    if not (limit := openmp_threads()):  # pip hides the build's own warning
        warn(WITHOUT_OPENMP, RuntimeWarning)
        return 1
    if n_threads is not None:
        return min(n_threads, MAX_THREADS)
    return min(limit, cpu_quota(), os.process_cpu_count() or limit)
