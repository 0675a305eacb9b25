from ..core.memory cimport Arena
from ..core.team cimport Team
from .penalty cimport Points, Programme
from .sorting cimport Values


cdef struct Line:
    # One thread's scratch.
    Programme programme
    Points points
    Py_ssize_t* edges  # block b is the values from edges[b] up to edges[b + 1]
    double* counts  # the weights of values that were given none, once repeats are merged


cdef int allocate_line(Line* line, Arena arena, Team team, int thread, Py_ssize_t n) except -1
cdef bint best_centers(Line* line, Values given, Py_ssize_t k, double* centers) noexcept nogil
