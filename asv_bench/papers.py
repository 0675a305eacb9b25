"""Rerun the experiments of the k-means++ and k-means|| papers, beside their published figures.

The folder holds cloud, intrusion and spam, each as an .npz file with an array X, or as a .csv file
of numbers. docs/reference/papers.md says where they come from. Missing sets are left out.
"""

import argparse
from pathlib import Path

import numpy as np

import kmeanspp_fast as kf

STARTS = {
    "random": lambda X, k, seed: kf.init_centers(X, k, "random", random_state=seed),
    "one trial": lambda X, k, seed: kf.kmeans_plusplus(X, k, n_local_trials=1, random_state=seed)[
        0
    ],
    "greedy (default)": lambda X, k, seed: kf.init_centers(X, k, random_state=seed),
    "k-means\\|\\|": lambda X, k, seed: kf.init_centers(X, k, "k-means||", random_state=seed),
}
# Arthur and Vassilvitskii's 2006 report, tables 1 to 4: from a random start, and from k-means++.
MEANS = {
    "Norm-10": {10: (10_898, 5.122), 25: (787.992, 4.468), 50: (3.477, 3.359)},
    "Norm-25": {10: (135_512, 126_433), 25: (48_050.5, 15.831), 50: (5_466.02, 14.76)},
    "Cloud": {10: (7_553.5, 6_151.2), 25: (3_626.1, 2_064.9), 50: (2_004.2, 1_133.7)},
    "Intrusion": {10: (3.45e8, 2.31e7), 25: (3.15e8, 2.53e6), 50: (3.08e8, 4.67e5)},
}
# Bahmani and others (2012), table 2: from a random start, k-means++ and k-means||.
SPAM_MEDIANS = {20: (1528, 233, 234), 50: (1488, 68, 66), 100: (1384, 24, 24)}


def norm(n_centers, d):
    """Unit Gaussians around centres in a cube of side 500."""
    rng = np.random.default_rng(0)
    centers = rng.uniform(0, 500, (n_centers, d))
    return centers[rng.integers(n_centers, size=10_000)] + rng.standard_normal((10_000, d))


def load(folder, name):
    if folder and (path := folder / f"{name}.npz").exists():
        return np.load(path)["X"].astype(np.float64)
    if folder and (path := folder / f"{name}.csv").exists():
        return np.loadtxt(path, delimiter=",")
    print(f"({name} is left out: there is no {name}.npz or {name}.csv)\n")
    return None


def print_line(name, X, k, n_runs, summarise, published):
    """`published` has a figure, or None, for each start."""
    cells = []
    for start, figure in zip(STARTS.values(), published, strict=True):
        costs = [kf.kmeans(X, k, init=start(X, k, seed)).inertia for seed in range(n_runs)]
        cells.append(f"{summarise(costs):.4g}" + (f" ({figure:.4g})" if figure else ""))
    print(f"| {name} | {k} | {' | '.join(cells)} |", flush=True)


def print_head(title):
    print(f"{title}; published figures in brackets.\n")
    print(f"| Set | k | {' | '.join(STARTS)} |\n{'|---' * (2 + len(STARTS))}|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    sets = {"Norm-10": norm(10, 5), "Norm-25": norm(25, 15)}
    sets |= {name: load(folder, name.lower()) for name in ("Cloud", "Intrusion", "Spam")}

    print_head("Mean final cost a row, over 20 runs")
    for name, figures in MEANS.items():
        X = sets[name]
        for k, pair in figures.items() if X is not None else ():
            print_line(name, X, k, 20, lambda c, X=X: np.mean(c) / len(X), (*pair, None, None))
    if sets["Spam"] is not None:
        print()
        print_head("Median final cost in units of 100,000, over 11 runs")
        for k, (random, plusplus, parallel) in SPAM_MEDIANS.items():
            published = random, plusplus, None, parallel
            print_line("Spam", sets["Spam"], k, 11, lambda c: np.median(c) / 1e5, published)


if __name__ == "__main__":
    main()
