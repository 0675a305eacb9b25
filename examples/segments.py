"""Find segments in a table, and see what sets each one apart.

Give a file name to save a picture of them.
"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

import kmeanspp_fast as kf

# Chemical analyses of 178 wines (Forina and others, from the UCI repository); in scikit-learn.
wines = load_wine(as_frame=True).data

# Without scaling, the column with the largest numbers would decide alone.
sweep = kf.choose_k(wines, scale=True, random_state=0)
print(sweep, end="\n\n")

segments = sweep.best
print("The first wines are in the segments", segments.predict(wines.head()), end="\n\n")
print(segments.to_frame().T.round(2))

if len(sys.argv) > 1:
    figure = plt.figure(figsize=(13, 4.4), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(2, 3))
    kf.plot.clusters(wines, segments, left.subplots())
    kf.plot.profile(wines, segments, right.subplots())
    figure.savefig(sys.argv[1])
