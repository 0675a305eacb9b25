"""Files in the page cache, and Dask arrays, beside the same rows in memory."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import kmeanspp_fast as kf

from .common import OURS, Benchmark, Case

CASES = [Case("patches", 1_000_000, 48, 256, "float32"), Case("blobs", 4_000_000, 6, 16, "float64")]


def stored(X, kind, folder):
    path = Path(folder) / "X"
    if kind == "memory map":
        X.tofile(path)
        return np.memmap(path, X.dtype, "r", shape=X.shape)
    if kind == "HDF5":
        try:
            import h5py
        except ModuleNotFoundError:
            raise NotImplementedError from None  # how asv skips

        return h5py.File(path, "w").create_dataset("X", data=X)
    if kind == "Zarr":
        import zarr

        return zarr.create_array(path, data=X, chunks=(32_768, X.shape[1]))
    import dask.array as da

    return da.from_array(X, chunks=(len(X) // 8, -1), name=False)


class Fit(Benchmark):
    """A whole fit with the defaults."""

    params = (["memory map", "HDF5", "Zarr", "Dask"], CASES, [OURS, "in memory"])
    param_names = ("source", "case", "library")

    def prepare(self, kind, case, library):
        X, self.folder = case.make(), tempfile.TemporaryDirectory()
        X = X if library == "in memory" else stored(X, kind, self.folder.name)
        self.call = partial(kf.kmeans, X, case.k, random_state=0)
        if library == "scikit-learn":
            from sklearn.cluster import KMeans

            self.call = partial(KMeans(case.k, random_state=0).fit, X)

    def time_call(self, kind, case, library):
        self.call()


class MappedFit(Fit):
    params = (["memory map"], CASES, [OURS, "scikit-learn"])
