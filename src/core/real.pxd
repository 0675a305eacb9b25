"""The two dtypes that kernels compute in, for functions that are compiled once for each."""

ctypedef fused Real:
    float
    double
