"""The one parallel loop. It also keeps Ctrl-C working while the GIL is released."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport fabs, sqrt

from .memory cimport Arena
from .simd cimport SavedFloatMode, ceil_div, enter_default_float_mode, restore_float_mode
from .tuning cimport (
    MIN_PARALLEL_CYCLES, POLL_CYCLES, POLL_SECONDS, SHORT_JOB_CYCLES, STALL_PENALTY, STALL_SECONDS,
)


cdef extern from "Python.h":
    int check_signals "PyErr_CheckSignals"() noexcept


cdef extern from "<time.h>" nogil:
    struct timespec:
        long tv_sec
        long tv_nsec
    enum: TIME_UTC
    int timespec_get(timespec* time, int base)


cdef extern from *:
    """
    #ifndef _OPENMP
    #define omp_get_max_threads() 0
    #define omp_get_num_procs() 0
    #endif
    #if defined(_OPENMP) && !defined(__clang__)
    #define end_pool() omp_pause_resource_all(omp_pause_soft)
    #else /* LLVM's runtime starts afresh in a forked child by itself */
    #define end_pool() 0
    #endif
    #define take_next(counter) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)
    """
    int omp_get_max_threads() nogil
    int omp_get_num_procs() nogil
    int end_pool() nogil
    Py_ssize_t take_next(Py_ssize_t* counter) nogil


def openmp_threads():
    """OpenMP's current thread limit, within the CPU affinity; 0 in a build without OpenMP."""
    return min(omp_get_max_threads(), omp_get_num_procs())


def end_openmp_threads():
    """End the idle threads that OpenMP keeps for the calling thread. Returns whether it could."""
    return end_pool() == 0


cdef inline double now() noexcept nogil:
    cdef timespec time
    timespec_get(&time, TIME_UTC)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef struct Ranges:
    RangeTask task
    void* job
    Py_ssize_t first, end, size


cdef void range_task(const Ranges* ranges, Py_ssize_t task, int thread) noexcept nogil:
    cdef Py_ssize_t first = ranges.first + task * ranges.size
    ranges.task(ranges.job, first, min(first + ranges.size, ranges.end), thread)


@cython.final
cdef class Team:
    """The threads of one call."""

    def __cinit__(self, int size, Arena arena not None):
        self.size = max(size, 1)
        self.queues = <TaskQueue*>arena.take(self.size * sizeof(TaskQueue))

    cdef int run(
        self, Task task, void* job, Py_ssize_t n_tasks, double cycles
    ) except -1 nogil:
        """Call task(job, i, thread) for each i, in any order. `cycles` estimates the total work.

        No result may depend on which thread runs a task. Either one thread works or all do,
        because libgomp ends the threads that a smaller team leaves out.
        """
        cdef Py_ssize_t i
        cdef int thread
        cdef double began, waited
        if (
            self.size == 1 or n_tasks == 1 or cycles < MIN_PARALLEL_CYCLES * sqrt(self.size)
            or (cycles < SHORT_JOB_CYCLES and now() < self.serial_until)
        ):
            for i in range(n_tasks):
                task(job, i, 0)
                self.unpolled_cycles += cycles / n_tasks
                if self.unpolled_cycles > POLL_CYCLES:
                    self.poll()
                if self.interrupted:
                    break
        else:
            for i in range(self.size):
                self.queues[i].next = n_tasks * i // self.size
                self.queues[i].end = n_tasks * (i + 1) // self.size
            began = now()
            for thread in prange(self.size, num_threads=self.size, schedule="static"):
                self.work(task, job, thread)
            waited = now() - began - self.own_seconds
            if cycles < SHORT_JOB_CYCLES and waited > max(STALL_SECONDS, self.own_seconds):
                self.serial_until = now() + STALL_PENALTY * min(waited, POLL_SECONDS)
        return -1 if self.interrupted else 0

    cdef int run_ranges(
        self, RangeTask task, void* job, Py_ssize_t n, Py_ssize_t size, double cycles
    ) except -1 nogil:
        """Like `run`, but cuts n items into ranges of `size`: task(job, first, end, thread)."""
        cdef Ranges ranges = Ranges(task, job, 0, n, size)
        return self.run(<Task>range_task, &ranges, ceil_div(n, size), cycles)

    cdef int run_in_order(
        self, RangeTask task, void* job, Py_ssize_t first, Py_ssize_t end, Py_ssize_t size, double
        item_cycles,
    ) except -1 nogil:
        """Run ranges of `size` items in order on this thread, checking for Ctrl-C between them."""
        cdef Ranges ranges = Ranges(task, job, first, end, size)
        while ranges.first < end:
            self.run(<Task>range_task, &ranges, 1, size * item_cycles)
            ranges.first += size
        return 0

    cdef void work(self, Task task, void* job, int thread) noexcept nogil:
        """Run the tasks in this thread's queue, then steal from the other queues.

        Starting with its own queue lets a thread find its rows still cached from the last pass.
        """
        cdef TaskQueue* queue
        cdef Py_ssize_t i
        cdef int turn
        cdef double began = now()
        cdef SavedFloatMode saved  # OpenMP's threads are shared with other libraries
        enter_default_float_mode(&saved)
        for turn in range(self.size):
            queue = self.queues + (thread + turn) % self.size
            while not self.must_stop(thread):
                i = take_next(&queue.next)
                if i >= queue.end:
                    break
                task(job, i, thread)
        restore_float_mode(&saved)
        if thread == 0:
            self.own_seconds = now() - began

    cdef bint must_stop(self, int thread) noexcept nogil:
        """Whether Ctrl-C has been pressed. A long task should ask this as it goes."""
        if thread == 0:
            self.poll()
        return self.interrupted

    cdef void poll(self) noexcept nogil:
        """Run Python's signal handlers if they are due. If one raises, its error stays set."""
        cdef double time = now()
        self.unpolled_cycles = 0
        if self.last_poll == 0:
            self.last_poll = time
        elif fabs(time - self.last_poll) > POLL_SECONDS and not self.interrupted:
            self.last_poll = time
            with gil:
                self.interrupted = check_signals() != 0
