"""What profiling and tuning cost where nothing can be gained: on equal hosts that answer at once, with no delay.

The costs come from the crawl's own timers, since they are smaller than the noise between runs.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure import CRAWLTUNE, BenchmarkError, median_with_range, time_command
from benchmarks.speed import check_log
from crawltune.report.accuracy import against_last_round, error_in_words, median_error
from dev.web import Web, serve
from dev.web.sites import wide_sites


@dataclass(frozen=True)
class Run:
    """A whole `crawl` command, and what it recorded. The other benchmarks of tuning use this too."""

    seconds: float
    pages: int
    profiles: list[dict[str, Any]]
    decisions: list[dict[str, Any]]


def _json_of(*arguments: str | Path) -> str:
    done = subprocess.run([CRAWLTUNE, *arguments, "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise BenchmarkError(f"crawltune {arguments[0]} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def status_of(folder: str | Path) -> dict[str, Any]:
    return json.loads(_json_of("status", "--dir", folder))


def profiles_of(folder: str | Path, *options: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in _json_of("profiles", "--dir", folder, *options).splitlines()]


def write_seeds(folder: str, web: Web, hosts: Iterable[str]) -> Path:
    seeds = Path(folder, "seeds.txt")
    seeds.write_text("".join(f"{web.url(host=host)}\n" for host in hosts))
    return seeds


def run_crawl(seeds: Path, folder: str | Path, *options: str) -> Run:
    seconds = time_command([CRAWLTUNE, "crawl", seeds, "--dir", folder, *options]).seconds
    pages = status_of(folder)["statuses"]["fetched"]
    return Run(seconds, pages, profiles_of(folder), profiles_of(folder, "--decisions"))


def errors_in_words(errors: Iterable[float | None]) -> str:
    """The median and range of several runs' errors, of which some may be misses or not judged."""
    judged = sorted(error for error in errors if error is not None)
    if not judged:
        return error_in_words(None)
    middle, low, high = map(error_in_words, (statistics.median(judged), judged[0], judged[-1]))
    return f"{middle} ({low} to {high})"


def print_accuracy(runs: list[Run]) -> None:
    print(f"Median prediction error: {errors_in_words(median_error(run.profiles) for run in runs)}")
    for changed_only, which in ((False, "that ran before"), (True, "whose conf or input changed")):
        jobs, model, guess = zip(
            *(against_last_round(r.profiles, changed_only=changed_only) for r in runs), strict=True
        )
        print(
            f"  on the {median_with_range(jobs, digits=0)} jobs {which}: the model {errors_in_words(model)}, "
            f"the same time as last round {errors_in_words(guess)}"
        )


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
        check_log("crawltune", web, list(sites), options.pages)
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
