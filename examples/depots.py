"""Place depots of limited capacity beside two that exist, and draw the map.

The towns are generated. Usage: python examples/depots.py [picture.png]
"""

import sys

import numpy as np
import pandas as pd

import kmeanspp_fast as kf

rng = np.random.default_rng(0)
regions = rng.uniform([56, 6], [68, 28], (14, 2))
places = regions[rng.integers(14, size=4000)] + rng.normal(0, [0.7, 1.5], (4000, 2))
towns = pd.DataFrame(places, columns=["latitude", "longitude"])
people = rng.lognormal(7.5, 1, len(towns)).round()

existing = pd.DataFrame({"latitude": [59.91, 59.33], "longitude": [10.75, 18.07]})
capacities = np.array([0.05, 0.2] + [0.14] * 6) * people.sum()
depots = kf.kmeans(
    towns,
    8,
    metric="haversine",
    sample_weight=people,
    fixed=existing,
    max_size=capacities,
    random_state=0,
)

table = depots.to_frame()[["latitude", "longitude", "weight"]].rename(columns={"weight": "people"})
print(table.assign(share_of_capacity=table["people"] / capacities).round(3))
print(f"root mean square distance: {np.sqrt(depots.inertia / people.sum()):.0f} km")

ax = kf.plot.clusters(towns, depots)
ax.set_title("Eight depots; 0 and 1 exist already")
ax.figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "depots.png", dpi=120)
