cimport cython

ctypedef void (*Task)(void* job, Py_ssize_t task, int thread) noexcept nogil

cdef enum:
    # Cycles that a task should take: enough to hide its hand-out and to let prefetching start.
    TASK_CYCLES = 40000


@cython.final
cdef class Team:
    cdef readonly int size
    cdef double last_poll, unpolled
    cdef bint interrupted

    cdef int run(
        self, Task task, void* job, Py_ssize_t n_tasks, double cycles
    ) except -1 nogil
    cdef void poll(self) noexcept nogil
