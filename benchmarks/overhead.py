"""What profiling and tuning cost where nothing can be gained: on equal hosts that answer at once, with no delay.

The costs come from the crawl's own timers, since they are smaller than the noise between runs.
"""

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.crawls import Run, print_accuracy, run_crawl, write_seeds
from benchmarks.measure import BenchmarkError, median_with_range
from benchmarks.speed import check_wide
from crawltune.report.accuracy import error_in_words, median_error
from dev.web import serve
from dev.web.sites import wide_sites


def shares(run: Run) -> dict[str, float]:
    """In per cent of the command's time."""
    reviews = [decision["details"] for decision in run.decisions if decision["action"] == "review"]
    if not reviews:
        raise BenchmarkError("The tuner reviewed no round, so its cost is unknown.")
    profiling = math.fsum(profile["details"]["profiling_seconds"] for profile in run.profiles)
    storing = math.fsum(review["storing_seconds"] for review in reviews)
    costs = {"profiling": profiling, "storing": storing, "profiling and storing": profiling + storing}
    costs["tuning"] = math.fsum(review["seconds"] for review in reviews)
    return {name: 100 * seconds / run.seconds for name, seconds in costs.items()}


def measure(options: argparse.Namespace) -> list[Run]:
    runs, sites = [], wide_sites(options.hosts, options.pages)
    arguments = ["--tune", "continuous", "-D", "fetcher.server.delay=0"]
    arguments += ["--top-n", str(options.top_n)] if options.top_n else []
    for number in range(1, options.runs + 1):
        with serve(sites) as web, tempfile.TemporaryDirectory(prefix="crawltune-overhead-") as folder:
            run = run_crawl(write_seeds(folder, web, sites), Path(folder, "crawl"), *arguments)
        check_wide("crawltune", web, list(sites), options.pages)
        costs = ", ".join(f"{name} {share:.2f}%" for name, share in shares(run).items())
        error = error_in_words(median_error(run.profiles))
        print(f"run {number}: {run.seconds:.1f} s; {costs}; prediction error {error}", file=sys.stderr)
        runs.append(run)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overhead", description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--pages", type=int, default=200, help="of each host")
    parser.add_argument("--top-n", type=int, help="for more and smaller rounds than by default")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if min(options.hosts, options.pages, options.runs) < 1:
        parser.error("--hosts, --pages and --runs must be at least 1")
    try:
        runs = measure(options)
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))
    print(f"{options.hosts} hosts of {options.pages} pages, {os.cpu_count()} cores; median (range) of {options.runs}")
    print(f"{'seconds':<28}{median_with_range((run.seconds for run in runs), digits=1)}")
    for name in shares(runs[0]):
        print(f"{name + ', %':<28}{median_with_range(shares(run)[name] for run in runs)}")
    print_accuracy(runs)


if __name__ == "__main__":
    main()
