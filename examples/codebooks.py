"""Train the codebooks of an IVF index with product quantisation, and hand them to faiss."""

import faiss
import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

import kmeanspp_fast as kf

N_LISTS, N_PARTS, BITS = 1024, 12, 8

# Patches of a photograph by danielbuechele on Flickr, CC BY 2.0; it ships with scikit-learn.
patches = extract_patches_2d(
    load_sample_image("china.jpg"), (4, 4), max_patches=40_200, random_state=0
)
vectors = patches.reshape(len(patches), -1).astype(np.float32)
X, queries = vectors[:40_000], vectors[40_000:]

centers = kf.codebook(X, N_LISTS, random_state=0)
residuals = X - centers[kf.assign(X, centers)]
parts = residuals.reshape(len(X), N_PARTS, -1).swapaxes(0, 1)  # a view, which is read in place
codebooks = kf.kmeans_many(parts, 2**BITS, effort="fast", random_state=0).centers

quantizer = faiss.IndexFlatL2(X.shape[1])
quantizer.add(centers)
index = faiss.IndexIVFPQ(quantizer, X.shape[1], N_LISTS, N_PARTS, BITS)
faiss.copy_array_to_vector(codebooks.ravel(), index.pq.centroids)
index.is_trained = True
index.precompute_table()  # which faiss's own training does last
index.add(X)

index.nprobe = 32
found = index.search(queries, 10)[1]
nearest = kf.assign(queries, X)  # exact
print(f"recall at 10: {(found == nearest[:, None]).any(axis=1).mean():.2f}")
