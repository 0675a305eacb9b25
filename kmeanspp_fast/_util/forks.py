"""Whether a forked process may use OpenMP's threads.

GCC's OpenMP keeps a pool of threads for each thread that has used it. A forked child inherits the
pool but not its threads, and would wait for them for ever. This module is imported before the
kernels, which load OpenMP.
"""

import os
import threading

FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, in the flags of Linux's /proc/self/stat


def read_system_file(path: str) -> str:
    """A file of the kernel's, or nothing on a system that lacks it."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _is_forked() -> bool:
    fields = read_system_file("/proc/self/stat").rpartition(")")[2].split()
    return bool(fields and int(fields[6]) & FORKED_WITHOUT_EXEC)


def _openmp_libraries() -> set[str]:
    return {word for word in read_system_file("/proc/self/maps").split() if "/libgomp" in word}


_loaded_before = _openmp_libraries() if _is_forked() else set()

from .._kernels.core.team import end_openmp_threads  # noqa: E402

# After a fork from before this import, the pool is sound only if the kernels have loaded an OpenMP
# of their own just now. Otherwise another library may have used it in the parent.
_inherited_pool = bool(_loaded_before) and _loaded_before == _openmp_libraries()
_pool_ended = False


def has_inherited_pool() -> bool:
    """Only the thread that forked has one, and it is the child's main thread."""
    return _inherited_pool and threading.get_native_id() == os.getpid()


def _before_fork() -> None:
    global _pool_ended
    _pool_ended = not has_inherited_pool() and end_openmp_threads()


def _in_child() -> None:
    global _inherited_pool
    _inherited_pool = not _pool_ended


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
