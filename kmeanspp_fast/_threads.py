"""How many threads a call may use."""

import math
import os
from functools import cache

from ._kernels.team import openmp_threads
from ._options import check_count

# Rows x columns x centres under which a call stays serial without asking the system anything.
SERIAL_WORK = 50_000
MOST_THREADS = 1024
FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, in the flags of /proc/self/stat


def _read(path: str) -> str:
    """A file of the kernel's, or nothing on a system that lacks it."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


@cache
def is_forked() -> bool:
    """Whether this process is a forked child, where libgomp may wait for threads that are gone.

    The kernel's flag also shows a fork from before this package was imported.
    """
    fields = _read("/proc/self/stat").rpartition(")")[2].split()
    return os.getpid() != _FIRST_PID or bool(fields and int(fields[6]) & FORKED_WITHOUT_EXEC)


_FIRST_PID = os.getpid()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=is_forked.cache_clear)


@cache
def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> int:
    """The CPUs' worth of time that control groups allow, which OpenMP does not know of."""
    quota = MOST_THREADS
    for line in _read(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = path.rstrip("/").split("/")
        for depth in range(len(parts)):  # every ancestor's limit applies
            folder = "/".join([root, controllers, *parts[: depth + 1]])
            limit = (
                _read(f"{folder}/cpu.max").split()
                or (
                    _read(f"{folder}/cpu.cfs_quota_us") + _read(f"{folder}/cpu.cfs_period_us")
                ).split()
            )
            if len(limit) == 2 and limit[0].isdigit():
                quota = min(quota, math.ceil(int(limit[0]) / int(limit[1])))
    return quota


def thread_count(n_threads: int | None, work: float = math.inf) -> int:
    """The threads for a job, read afresh so that threadpoolctl and CPU affinity take effect."""
    if n_threads is not None:
        n_threads = check_count(n_threads, "n_threads")
    if work < SERIAL_WORK or not (limit := openmp_threads()) or is_forked():
        return 1
    if n_threads is not None:
        return min(n_threads, MOST_THREADS)
    return min(limit, cpu_quota())
