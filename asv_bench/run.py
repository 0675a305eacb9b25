"""Run the asv suite on the installed kmeanspp_fast, and print its speed-ups."""

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
OURS = "kmeanspp_fast"
GROUPS = {
    "quick": r"^core\.\w+\.time_call\((blobs 20000x2|noise 10000x32|1000)",
    "core": r"^core\.",
    "estimators": r"^estimators\.",
    "family": r"^family\.",
    "codebooks": r"^codebooks\.",
    "relatives": r"^relatives\.",
    "models": r"^models\.",
    "selection": r"^selection\.",
    "sources": r"^sources\.",
    "peers": r"^peers\.",
    "scaling": r"^scaling\.",
    "many-cores": r"^many_cores\.",
    "sweep": r"^sweep\.",
}
TASKS = {
    "plain": "seeding, one trial",
    "greedy": "seeding, greedy",
    "assign": "assign",
    "lloyd": "20 Lloyd steps",
    "fit": "whole fit",
}


def run_asv(pattern):
    """The results of this run, as {(benchmark, other parameters): {library: value}}."""
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=HERE, text=True).strip()
    # These would pin OpenBLAS to an older kernel, and so slow the peers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    for stale in (HERE / ".asv/results").glob(f"*/{head[:8]}-existing*.json"):
        stale.unlink()
    for arguments in (
        ["machine", "--yes"],
        ["run", "--python=same", "--set-commit-hash", head, "--bench", pattern],
    ):
        command = [sys.executable, "-m", "asv", *arguments]
        subprocess.run(command, cwd=HERE, env=environment, stdout=sys.stderr, check=True)
    (path,) = (HERE / ".asv/results").glob(f"*/{head[:8]}-existing*.json")
    results = defaultdict(dict)
    for name, (values, params, *_) in json.loads(path.read_text())["results"].items():
        for value, combination in zip(values, itertools.product(*params), strict=True):
            *others, library = (param.strip("'") for param in combination)
            if value is not None and not math.isnan(value):
                results[name, tuple(others)][library] = value
    return results


def speed_up(values):
    """Over the fastest other library, and that library's name."""
    others = {name: value for name, value in values.items() if not name.startswith(OURS)}
    best = min(others, key=others.get)
    return others[best] / values[OURS], best


def print_table(results):
    print("| benchmark | input | ours | against the best of the others |\n|---|---|---|---|")
    for (name, params), values in results.items():
        ratio, other = speed_up(values)
        if "time_" in name:
            ours, verdict = f"{values[OURS] * 1e3:.3g} ms", f"{ratio:.1f}x as fast as {other}"
        elif ".peakmem_" in name:
            ours, verdict = f"{values[OURS] / 1e6:.0f} MB", f"{1 / ratio:.2f} of {other}"
        else:
            ours, verdict = f"{values[OURS]:.4g}", f"{1 / ratio:.3f} of {other}"
        print(f"| {name} | {', '.join(params)} | {ours} | {verdict} |")


def draw_chart(results, path):
    import matplotlib.pyplot as plt

    ratios = defaultdict(dict)
    for (name, (task, case)), values in results.items():
        if ".time_" in name:
            ratios[task][case] = speed_up(values)[0]
    figure, panels = plt.subplots(1, len(TASKS), sharey=True, figsize=(11, 3), layout="constrained")
    for ax, (task, title) in zip(panels, TASKS.items(), strict=True):
        bars = ax.barh(list(ratios[task]), list(ratios[task].values()), log=True)
        ax.bar_label(bars, fmt=lambda ratio: f" {ratio:.{int(ratio < 10)}f}x", fontsize=8)
        ax.set(title=title, xlim=(1, 5000), xticks=[1, 10, 100, 1000])
        ax.set_xticklabels(["1", "10", "100", "1000"])
        ax.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("times as fast as the fastest peer", fontsize=10)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    parser.add_argument("--chart", type=Path, help="where to draw the peers' comparison")
    arguments = parser.parse_args()
    results = run_asv("|".join(GROUPS[group] for group in arguments.groups))
    print_table(results)
    if arguments.chart:
        peers = {key: values for key, values in results.items() if key[0].startswith("peers.")}
        draw_chart(peers, arguments.chart)


if __name__ == "__main__":
    main()
