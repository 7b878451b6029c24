"""Compares Optuna samplers on the what-if model, at equal time.

The problems are made up: three job types, at three sizes, on two Hadoop clusters. A result is the time that the best
conf found would take, over the best that any search of that run found, as a geometric mean: 1.000 is perfect.
"""

import argparse
from itertools import product
from statistics import geometric_mean

from benchmarks.measure import median_with_range
from crawltune.config.table import SETTINGS
from crawltune.engines.contract import Resources
from crawltune.tuning.planner import Problem
from crawltune.tuning.search import search
from crawltune.tuning.whatif import Model

CLUSTERS = (Resources(1, 2, 8192), Resources(8, 64, 8 * 32768))


def problems() -> list[Problem]:
    found = []
    for cluster, job, records in product(CLUSTERS, ("GenerateA", "UpdateDB", "LinkDBA"), (1000, 100_000, 5_000_000)):
        workload = {"records": records, "bytes": 0, "splits": 64, "keys": 1 if job == "GenerateA" else 64}
        found.append(Problem(Model("hadoop", [], cluster), job, workload, {}, (), []))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.samplers", description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each search")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    results: dict[str, list[float]] = {sampler: [] for sampler in SETTINGS["tuning.sampler"].choices}
    for seed in range(options.runs):
        times = [
            {name: each.cost(search(each.space, each.cost, options.seconds, name, seed)) for name in results}
            for each in problems()
        ]
        for name, figures in results.items():
            figures.append(geometric_mean(each[name] / min(each.values()) for each in times))
    for name, figures in results.items():
        print(f"{name:<8}{median_with_range(figures, 3)}")


if __name__ == "__main__":
    main()
