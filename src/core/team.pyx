"""The one parallel loop. It also keeps Ctrl-C working while the GIL is released."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport fabs

from .memory cimport Arena, address
from .simd cimport SavedFloatMode, ceil_div, enter_default_float_mode, restore_float_mode
from .tuning cimport (
    BACKOFF_RATIO, LONG_JOB_CYCLES_PER_STALL, MAX_CREDIT_SECONDS, MAX_DEBT_SECONDS,
    MIN_PARALLEL_CYCLES, POLL_CYCLES, POLL_SECONDS,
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
    #define peek_next(counter) __atomic_load_n(counter, __ATOMIC_RELAXED)
    """
    int omp_get_max_threads() nogil
    int omp_get_num_procs() nogil
    int end_pool() nogil
    Py_ssize_t take_next(Py_ssize_t* counter) nogil
    Py_ssize_t peek_next(Py_ssize_t* counter) nogil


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


cdef struct Backoff:
    # A parallel job ends only when every thread has had its turn on a core. On busy cores that can
    # take a whole time slice, so teams are halved for a while when waiting costs more than threads
    # gain. Calls share this record without a lock, as a lost update changes only their speed.
    double credit  # seconds that threads have lately saved, less those spent waiting for them
    double stall  # the wait that last used up the credit
    double until  # when to undo one halving
    int halvings


cdef Backoff backoff


cdef int threads_for(int size, double cycles) noexcept nogil:
    """How many of a team's threads should work on a job."""
    if size == 1 or cycles < MIN_PARALLEL_CYCLES:
        return 1
    if not backoff.halvings or cycles > LONG_JOB_CYCLES_PER_STALL * backoff.stall:
        return size
    cdef double time = now()
    if not 0 < backoff.until - time <= BACKOFF_RATIO * POLL_SECONDS:  # the clock may be set back
        backoff.halvings = max(backoff.halvings - 1, 0)
        backoff.until = time + BACKOFF_RATIO * backoff.stall
    return max(size >> backoff.halvings, 1)


cdef void account_for_job(int size, double saved, double waited) noexcept nogil:
    backoff.credit = min(backoff.credit + saved - waited, MAX_CREDIT_SECONDS)
    if backoff.credit < -MAX_DEBT_SECONDS:
        backoff.halvings += size >> backoff.halvings > 1
        backoff.stall = min(waited, POLL_SECONDS)
        backoff.until = now() + BACKOFF_RATIO * min(-backoff.credit, POLL_SECONDS)
        backoff.credit = 0


cdef struct Timings:
    double* seconds  # NULL unless tasks are being timed
    Py_ssize_t count, capacity


cdef Timings timings


def time_tasks(call, seconds):
    """Make a call in which each parallel job runs on this thread, and time its tasks.

    Writes their times to `seconds`, with -1 after each job, and returns how many values there were.
    The benchmarks' model of many cores uses this. No other call may run meanwhile.
    """
    global timings
    timings = Timings(<double*>address(seconds, "d", len(seconds)), 0, len(seconds))
    try:
        call()
    finally:
        timings.seconds = NULL
    return timings.count


cdef void run_timed(Task task, void* job, Py_ssize_t n_tasks) noexcept nogil:
    cdef timespec began, ended
    cdef Py_ssize_t i
    timespec_get(&began, TIME_UTC)
    for i in range(n_tasks):
        task(job, i, 0)
        timespec_get(&ended, TIME_UTC)
        note_time(ended.tv_sec - began.tv_sec + 1e-9 * (ended.tv_nsec - began.tv_nsec))
        began = ended
    note_time(-1)


cdef void note_time(double seconds) noexcept nogil:
    if timings.count < timings.capacity:
        timings.seconds[timings.count] = seconds
    timings.count += 1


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

        No result may depend on which thread runs a task. A job that is worth any threads gets them
        all, because libgomp ends the threads that a smaller team leaves out.
        """
        cdef Py_ssize_t i
        cdef int width = 1 if n_tasks < 2 else threads_for(self.size, cycles)
        if width == 1:
            for i in range(n_tasks):
                task(job, i, 0)
                self.spend(cycles / n_tasks)
        elif timings.seconds:
            run_timed(task, job, n_tasks)
        else:
            self.run_in_parallel(task, job, n_tasks, cycles, width)
        return -1 if self.interrupted else 0

    cdef void run_in_parallel(
        self, Task task, void* job, Py_ssize_t n_tasks, double cycles, int width
    ) noexcept nogil:
        cdef int thread
        for thread in range(width):
            self.queues[thread].next = n_tasks * thread // width
            self.queues[thread].end = n_tasks * (thread + 1) // width
        cdef double began = now()
        for thread in prange(width, num_threads=width, schedule="static"):
            self.work(task, job, thread, width)
        # The other threads saved what their tasks would have taken on this one. If this one lost
        # its core meanwhile, that is far too much, and the estimate of cycles limits it.
        cdef double saved = self.own_seconds * (n_tasks - self.own_tasks) / max(self.own_tasks, 1)
        account_for_job(self.size, min(saved, 1e-9 * cycles), now() - began - self.own_seconds)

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

    cdef void work(self, Task task, void* job, int thread, int width) noexcept nogil:
        """Run the tasks in this thread's queue, then steal from the other queues.

        Starting with its own queue lets a thread find its rows still cached from the last pass.
        """
        cdef TaskQueue* queue
        cdef Py_ssize_t i, n_done = 0
        cdef int turn
        cdef double began = now()
        cdef SavedFloatMode saved  # OpenMP's threads are shared with other libraries
        enter_default_float_mode(&saved)
        for turn in range(width):
            queue = self.queues + (thread + turn) % width
            # Reading an empty queue leaves its cache line shared, where taking from it would not.
            while peek_next(&queue.next) < queue.end and not self.must_stop(thread):
                i = take_next(&queue.next)
                if i < queue.end:
                    task(job, i, thread)
                    n_done += 1
        restore_float_mode(&saved)
        if thread == 0:
            self.own_seconds, self.own_tasks = now() - began, n_done

    cdef int spend(self, double cycles) except -1 nogil:
        """Count work that was done on the calling thread, and check for Ctrl-C now and then."""
        self.unpolled_cycles += cycles
        if self.unpolled_cycles > POLL_CYCLES:
            self.poll()
        return -1 if self.interrupted else 0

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
