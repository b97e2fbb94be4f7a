"""Draws the ratios that `make bench` saved: python bench/chart.py build/bench.json out.svg"""

import argparse
import collections
import json
import pathlib
import statistics

import matplotlib.pyplot as plt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=pathlib.Path)
    parser.add_argument("picture")
    options = parser.parse_args()
    by_job = collections.defaultdict(list)
    for race in json.loads(options.results.read_text())["ratios"]:
        by_job[race["job"]].append(race["ratio"])
    means = {job: statistics.geometric_mean(ratios) for job, ratios in by_job.items()}
    jobs = sorted(means, key=means.__getitem__)

    plt.rcParams["svg.fonttype"] = "none"
    figure, ax = plt.subplots(figsize=(7.5, 1.2 + 0.26 * len(jobs)), layout="constrained")
    ax.barh(jobs, [means[job] - 1 for job in jobs], left=1, color="#a6cee3", label="geometric mean")
    places, ratios = zip(*((job, ratio) for job in jobs for ratio in by_job[job]), strict=True)
    ax.plot(ratios, places, ".", color="#1f4e79", label="one case")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlabel="Times as fast as the fastest peer on each case")
    ax.set_xticks([1, 2, 5, 10, 20, 50, 100], ["1", "2", "5", "10", "20", "50", "100"])
    ax.margins(y=0.02)
    ax.legend(loc="lower right", frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(options.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
