"""The sources of rows: arrays in memory, slabs of a file, and Dask's blocks."""
