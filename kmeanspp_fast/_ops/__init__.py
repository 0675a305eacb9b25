"""Single passes over the rows, and the choice of the kernels that make them."""
