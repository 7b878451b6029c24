"""The time of generate and updatedb when a round is a small part of a large table.

The table is built once, with the deltas of a crawl that has long been running, and each run is one more round on it.
A round's pages lie all over the table. Each links to its site's menu, to stored URLs anywhere, and to new ones.
Inject, fetch and parse always use the local engine. For Hadoop, first `source .hadoop/env`.
"""

import argparse
import os
import random
import statistics
import sys
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from benchmarks import filler
from benchmarks.crawls import profiles_of, scratch, status_of, write_seeds
from benchmarks.measure import CRAWLTUNE, BenchmarkError, median_with_range, time_command
from crawltune.errors import CrawlError
from crawltune.storage.catalog.folder import latest, snapshot
from crawltune.storage.fs import open_files
from dev.web import Request, Response, Web, page, serve

MENU = 20

Figures = dict[str, float]


def answer(urls_each: int, links: int, request: Request) -> Response:
    if request.path == "/robots.txt":
        return Response(status=404)
    chance = random.Random(request.host + request.path)
    numbers = [2 * chance.randrange(urls_each) + is_new for is_new in (0, 1) for _ in range(links)]
    paths = map(filler.path, [*range(0, 2 * MENU, 2), *numbers])
    return page(request.path, *(f"/{path}" for path in paths), text=f"About {request.host}{request.path}")


def job_figures(profile: dict[str, Any]) -> Figures:
    counters, details = profile["counters"], profile["details"]
    figures = {
        "job, s": profile["seconds"],
        "predicted, s": profile["predicted_seconds"],
        "input records": counters.get("input_records"),
        "sifted records": counters.get("sifted_records"),
        "table records written": counters.get("table_records_written"),
        "parts compacted": counters.get("compactions", 0) if profile["job"] == "UpdateDB" else None,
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
    if served != options.pages:
        raise BenchmarkError(f"Round {number} fetched {served} pages, not {options.pages}.")
    parse = stage("parse")
    figures = {"generate command, s": generate, "updatedb command, s": stage("updatedb", *measured)}
    figures["generate and updatedb, s"] = sum(figures.values())
    figures["fetch and parse, s"] = fetch + parse
    figures["largest process of generate and updatedb, MB"] = max(peaks["generate"], peaks["updatedb"])
    figures["table records"] = status_of(location)["urls"]
    jobs = {each["job"]: each for each in profiles_of(location)}  # the last of each
    figures["fixed cost (smallest job), s"] = min(
        jobs[job]["seconds"] for job in ("GenerateA", "GenerateB", "UpdateDB")
    )
    return figures | job_figures(jobs["GenerateA"]) | job_figures(jobs["UpdateDB"])


def digits(name: str) -> int:
    return 2 if name.endswith((", s", "compacted")) else 0


def port_of(location: str | None) -> int:
    """That of a kept table's URLs; 0 for any."""
    if not location or not (manifest := latest(files := open_files(location))) or not manifest.tables.webpage:
        return 0
    return urlsplit(next(snapshot(files).pages.scan(["url"], rows=1))["url"][0].as_py()).port or 0


def prepare(folder: str, location: str, web: Web, hosts: list[str], options: argparse.Namespace) -> None:
    manifest = latest(open_files(location))
    if manifest and manifest.tables.host:
        return
    filler.fill(location, [web.url("/", host) for host in hosts], options.urls // options.hosts, options.fetched)
    rate = filler.age(location, options.pages * (1 + 2 * options.links))
    print(f"In the long run, a round compacts {rate:.2f} parts")
    time_command([CRAWLTUNE, "inject", write_seeds(folder, web, hosts), "--dir", location])


def measure(options: argparse.Namespace) -> list[Figures]:
    runs = []
    hosts = [f"127.30.{number // 250}.{number % 250 + 1}" for number in range(options.hosts)]
    sites = dict.fromkeys(hosts, partial(answer, options.urls // options.hosts, options.links))
    with serve({**sites}, port=port_of(options.dir)) as web, scratch(options.engine) as (folder, fresh):
        location = options.dir or fresh
        prepare(folder, location, web, hosts, options)
        for number in range(1, options.runs + 1):
            runs.append(run_round(number, location, web, options))
            lines = (f"  {name:<44}{value:.{digits(name)}f}" for name, value in runs[-1].items())
            print(f"run {number}:", *lines, sep="\n", file=sys.stderr)
    return runs


def report(runs: list[Figures]) -> None:
    for name in dict.fromkeys(name for run in reversed(runs) for name in run):
        values = [run[name] for run in runs if name in run]
        note = f", in {len(values)} of the runs" if len(values) < len(runs) else ""
        print(f"{name:<46}{statistics.mean(values):.{digits(name)}f}; {median_with_range(values, digits(name))}{note}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_table", description=__doc__)
    parser.add_argument("--urls", type=int, default=1_000_000, help="in the table")
    parser.add_argument("--pages", type=int, default=10_000, help="of each round")
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--links", type=int, default=1, help="of a page to stored URLs, and as many to new ones")
    parser.add_argument("--fetched", type=float, default=0.1, help="the share of the table that has a copy")
    parser.add_argument("--dir", help="keep the table here, or carry on with the one that is here")
    parser.add_argument("--engine", choices=("local", "hadoop"), default="local")
    parser.add_argument("--runs", type=int, default=20, help="0 only builds the table")
    parser.add_argument(
        "-D", dest="defines", action="append", default=[], metavar="NAME=VALUE", help="for generate and updatedb"
    )
    options = parser.parse_args()
    if min(options.hosts, options.pages) < 1 or min(options.links, options.runs) < 0 or not 0 <= options.fetched < 1:
        parser.error("--hosts and --pages must be at least 1, --links and --runs at least 0, and --fetched below 1")
    if options.urls < max(options.pages, MENU * options.hosts):
        parser.error(f"--urls must be at least --pages, and {MENU} for each host")
    try:
        runs = measure(options)
    except (BenchmarkError, CrawlError, OSError) as error:
        sys.exit(str(error))
    print(
        f"{options.urls} URLs, rounds of {options.pages} pages, {options.engine} engine, {os.cpu_count()} cores; "
        f"mean; median (range) of {options.runs}"
    )
    report(runs)


if __name__ == "__main__":
    main()
