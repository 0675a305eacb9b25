"""Reduce a photograph to 16 colours."""

import time

import numpy as np
from sklearn.datasets import load_sample_image

import kmeanspp_fast as kf

kf.show_config()

# By danielbuechele on Flickr, CC BY 2.0; it ships with scikit-learn.
photo = load_sample_image("china.jpg")
pixels = photo.reshape(-1, 3)  # uint8, read in place

began = time.perf_counter()
result = kf.kmeans(pixels, 16, random_state=0)
print(f"\n{result}\nin {1000 * (time.perf_counter() - began):.0f} ms\n")

palette = result.centers.round().astype(np.uint8)
for cluster in np.argsort(-result.sizes):
    share = result.sizes[cluster] / len(pixels)
    print(f"#{palette[cluster].tobytes().hex()} {share:6.1%} {'*' * round(200 * share)}")
