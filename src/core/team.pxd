cimport cython

ctypedef void (*Task)(void* job, Py_ssize_t task, int thread) noexcept nogil

cdef enum:
    # Cycles that a task should take: enough to hide its hand-out and to let prefetching start.
    TASK_CYCLES = 40000


cdef struct Share:
    # The tasks that one thread starts on. Each has its own pair of cache lines.
    Py_ssize_t next, end
    char padding[112]


@cython.final
cdef class Team:
    cdef readonly int size
    cdef bint interrupted
    cdef Share* shares
    cdef char before_poll[64]  # these change often, and the threads all read the rest
    cdef double last_poll, unpolled, own_seconds, alone_until

    cdef int run(
        self, Task task, void* job, Py_ssize_t n_tasks, double cycles
    ) except -1 nogil
    cdef void work(self, Task task, void* job, int thread) noexcept nogil
    cdef bint must_stop(self, int thread) noexcept nogil
    cdef void poll(self) noexcept nogil
