cimport cython

# A cdef method with the same arguments can be cast to either type, with `self` as the job.
ctypedef void (*Task)(void* job, Py_ssize_t task, int thread) noexcept nogil
ctypedef void (*RangeTask)(void* job, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil


cdef struct TaskQueue:
    # The tasks that one thread starts on. The padding gives each queue its own two cache lines.
    Py_ssize_t next, end
    char padding[112]


@cython.final
cdef class Team:
    cdef readonly int size
    cdef bint interrupted
    cdef TaskQueue* queues
    cdef char before_poll[64]  # keeps thread 0's writes below off the line that all threads read
    cdef double last_poll, unpolled_cycles
    cdef double own_seconds  # that thread 0 spent on its `own_tasks` in the last job
    cdef Py_ssize_t own_tasks

    cdef int run(
        self, Task task, void* job, Py_ssize_t n_tasks, double cycles
    ) except -1 nogil
    cdef void run_in_parallel(
        self, Task task, void* job, Py_ssize_t n_tasks, double cycles, int width
    ) noexcept nogil
    cdef int run_ranges(
        self, RangeTask task, void* job, Py_ssize_t n, Py_ssize_t size, double cycles
    ) except -1 nogil
    cdef int run_in_order(
        self, RangeTask task, void* job, Py_ssize_t first, Py_ssize_t end, Py_ssize_t size, double
        item_cycles,
    ) except -1 nogil
    cdef void work(self, Task task, void* job, int thread, int width) noexcept nogil
    cdef int spend(self, double cycles) except -1 nogil
    cdef bint must_stop(self, int thread) noexcept nogil
    cdef void poll(self) noexcept nogil
