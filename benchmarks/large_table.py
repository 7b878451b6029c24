"""The time of generate and updatedb when a round is a small part of a large table.

The table is built once, and each run is one more round on it, so that later runs have profiles to predict from.
Inject, fetch and parse always use the local engine. For Hadoop, first `source .hadoop/env`.
"""

import argparse
import math
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks.crawls import profiles_of, scratch, status_of
from benchmarks.filler import fill
from benchmarks.measure import CRAWLTUNE, BenchmarkError, median_with_range, time_command
from crawltune.errors import CrawlError
from dev.web import Web, serve
from dev.web.sites import wide_paths, wide_sites

Figures = dict[str, float]


def write_table_seeds(path: Path, web: Web, hosts: list[str], paths: list[str]) -> None:
    path.write_text("".join(f"{web.url(page, host)}\n" for host in hosts for page in paths))


def job_figures(profile: dict[str, Any]) -> Figures:
    counters, details = profile["counters"], profile["details"]
    figures = {
        "job, s": profile["seconds"],
        "predicted, s": profile["predicted_seconds"],
        "input records": counters.get("input_records"),
        "table records read": counters.get("table_records_read"),
        "shuffled records": counters.get("shuffle_records"),
        "map spilled records, predicted": details.get("predicted_spilled_records"),
        "map spilled records, counted": details.get("map_counters", {}).get("SPILLED_RECORDS"),
        "map output records": details.get("map_counters", {}).get("MAP_OUTPUT_RECORDS"),
    }
    return {f"{profile['job']} {name}": value for name, value in figures.items() if value is not None}


def run_round(number: int, location: str, web: Web, options: argparse.Namespace) -> Figures:
    peaks = {}

    def stage(name: str, *arguments: str) -> float:
        timing = time_command([CRAWLTUNE, name, "--dir", location, *arguments])
        peaks[name] = timing.peak_mb
        return timing.seconds

    measured = ["--engine", options.engine, *(part for define in options.defines for part in ("-D", define))]
    # Without quotas, every round has its full size.
    generate = stage("generate", "--top-n", str(options.pages), "-D", "generate.quota.seconds=0", *measured)
    web.clear()
    fetch = stage("fetch", "-D", "fetcher.server.delay=0")
    served = sum(hit.status == 200 and hit.path != "/robots.txt" for hit in web.log)
    if served < options.pages - options.hosts:  # one URL of each host is forbidden by robots.txt
        raise BenchmarkError(f"Round {number} fetched {served} pages, not {options.pages}.")
    parse = stage("parse")
    figures = {"generate command, s": generate, "updatedb command, s": stage("updatedb", *measured)}
    figures["generate and updatedb, s"] = sum(figures.values())
    figures["fetch and parse, s"] = fetch + parse
    figures["largest process of generate and updatedb, MB"] = max(peaks["generate"], peaks["updatedb"])
    figures["table records"] = status_of(location)["urls"]
    jobs = {each["job"]: each for each in profiles_of(location) if each["round"] == number}
    figures["fixed cost (smallest job), s"] = min(
        jobs[job]["seconds"] for job in ("GenerateA", "GenerateB", "UpdateDB")
    )
    return figures | job_figures(jobs["GenerateA"]) | job_figures(jobs["UpdateDB"])


def digits(name: str) -> int:
    return 2 if name.endswith(", s") else 0


def measure(options: argparse.Namespace, pages_of_host: int) -> list[Figures]:
    runs, sites = [], wide_sites(options.hosts, pages_of_host)
    with serve(sites) as web, scratch(options.engine) as (folder, location):
        seeds = Path(folder, "seeds.txt")
        write_table_seeds(seeds, web, list(sites), wide_paths(pages_of_host))
        filler = options.urls // options.hosts - pages_of_host
        fill(location, [web.url("/", host) for host in sites], filler, pages_of_host)
        time_command([CRAWLTUNE, "inject", seeds, "--dir", location])
        for number in range(1, options.runs + 1):
            runs.append(run_round(number, location, web, options))
            lines = (f"  {name:<44}{value:.{digits(name)}f}" for name, value in runs[-1].items())
            print(f"run {number}:", *lines, sep="\n", file=sys.stderr)
    return runs


def report(runs: list[Figures]) -> None:
    for name in dict.fromkeys(name for run in reversed(runs) for name in run):
        values = [run[name] for run in runs if name in run]
        note = f", in {len(values)} of the runs" if len(values) < len(runs) else ""
        print(f"{name:<44}{median_with_range(values, digits(name))}{note}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_table", description=__doc__)
    parser.add_argument("--urls", type=int, default=1_000_000, help="in the table")
    parser.add_argument("--pages", type=int, default=10_000, help="of each round")
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--engine", choices=("local", "hadoop"), default="local")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "-D", dest="defines", action="append", default=[], metavar="NAME=VALUE", help="for generate and updatedb"
    )
    options = parser.parse_args()
    if min(options.hosts, options.pages, options.runs) < 1:
        parser.error("--hosts, --pages and --runs must be at least 1")
    pages_of_host = math.ceil(options.pages * options.runs / options.hosts)
    if options.urls <= (pages_of_host + 1) * options.hosts:
        parser.error(f"--urls must be over {(pages_of_host + 1) * options.hosts}, to hold the pages of all runs")
    try:
        runs = measure(options, pages_of_host)
    except (BenchmarkError, CrawlError, OSError) as error:
        sys.exit(str(error))
    print(
        f"{options.urls} URLs, rounds of {options.pages} pages, {options.engine} engine, {os.cpu_count()} cores; "
        f"median (range) of {options.runs}"
    )
    report(runs)


if __name__ == "__main__":
    main()
