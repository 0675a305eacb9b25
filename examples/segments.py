"""Find segments in a table: scale it, choose k, and read the centres in the original units.

Give a file name to save a picture of them.
"""

import sys

import pandas as pd
from sklearn.datasets import load_wine

import kmeanspp_fast as kf

# Chemical analyses of 178 wines (Forina and others, from the UCI repository); in scikit-learn.
table = load_wine(as_frame=True).data
middle, spread = table.mean(), table.std()
scaled = (table - middle) / spread  # or the column with the largest numbers would decide alone

sweep = kf.choose_k(scaled, random_state=0)
print(sweep, end="\n\n")

segments = pd.DataFrame(sweep.best.centers, columns=table.columns) * spread + middle
segments.insert(0, "rows", sweep.best.sizes)
print(segments.T.round(2))

if len(sys.argv) > 1:
    kf.plot.clusters(scaled, sweep.best).figure.savefig(sys.argv[1])
