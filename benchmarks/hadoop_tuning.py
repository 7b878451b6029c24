"""What tuning job settings alone gains on Hadoop, without host quotas. Needs `source .hadoop/env`.

Each crawl is timed from start to exit, so tuning counts, and starts without any profile.
"""

import argparse
import json
import os
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from benchmarks.crawls import Run, print_accuracy, run_crawl, scratch, status_of, write_seeds
from benchmarks.measure import BenchmarkError, median_with_range
from crawltune.errors import CrawlError
from crawltune.report.accuracy import error_in_words, median_error
from dev.web import serve
from dev.web.sites import wide_sites

VARIANTS = {
    "off": ["--tune", "off"],
    "continuous": ["--tune", "continuous"],
    "interval": ["--tune", "interval"],
    "no-uber": ["--tune", "continuous", "-D", "mapreduce.job.ubertask.enable=false"],
}


def crawl(variant: str, options: argparse.Namespace) -> Run:
    sites = wide_sites(options.hosts, options.pages)
    arguments = [
        *VARIANTS[variant],
        "--engine",
        "hadoop",
        "--rounds",
        str(options.depth),
        "--top-n",
        str(options.top_n),
    ]
    arguments += ["-D", "fetcher.server.delay=0", "-D", "generate.quota.seconds=0"]
    with serve(sites) as web, scratch("hadoop") as (folder, location):
        run = run_crawl(write_seeds(folder, web, sites), location, *arguments)
        rounds = status_of(location)["rounds"]
    if rounds != options.depth:
        raise BenchmarkError(f"{variant} made {rounds} rounds, not {options.depth}. Lower --top-n or raise --pages.")
    return run


def changed_settings(runs: list[Run]) -> Counter[str]:
    """How often each setting was given each value, over all job types."""
    changes = Counter[str]()
    for details in (each["details"] for run in runs for each in run.decisions if each["action"] == "change"):
        before, after = details["before"], details["after"]
        names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
        changes.update(f"{name}={after.get(name, 'default')}" for name in names)
    return changes


def measure(options: argparse.Namespace) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = {variant: [] for variant in options.variants}
    for number in range(1, options.runs + 1):
        for variant in runs:
            run = crawl(variant, options)
            line = f"run {number}: {variant} took {run.seconds:.1f} s for {run.pages} pages"
            if variant != "off":
                line += f"; prediction error {error_in_words(median_error(run.profiles))}"
                line += f"; set {', '.join(changed_settings([run])) or 'nothing'}"
            print(line, file=sys.stderr)
            runs[variant].append(run)
            if options.out:
                with options.out.open("a") as out:
                    print(json.dumps({"variant": variant, "run": number, **asdict(run)}), file=out)
    return runs


def report(runs: dict[str, list[Run]]) -> None:
    print(f"{'':<12}{'seconds':<28}{'pages':<24}cut against off, %")
    for variant, own in runs.items():
        cut = ""
        if variant != "off" and "off" in runs:
            pairs = zip(own, runs["off"], strict=True)
            cut = median_with_range((100 * (1 - ours.seconds / off.seconds) for ours, off in pairs), 1)
        seconds, pages = (run.seconds for run in own), (run.pages for run in own)
        print(f"{variant:<12}{median_with_range(seconds, 1):<28}{median_with_range(pages, 0):<24}{cut}")
    for variant, own in runs.items():
        if variant != "off":
            undone = sum(each["action"] in ("rollback", "fallback") for run in own for each in run.decisions)
            print(f"\n{variant}: changes in all runs together, of which {undone} were undone")
            for setting, count in changed_settings(own).most_common():
                print(f"{count:>5}  {setting}")
            print_accuracy(own)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hadoop_tuning", description=__doc__)
    parser.add_argument("--hosts", type=int, default=20)
    parser.add_argument("--pages", type=int, default=150, help="of each host")
    parser.add_argument("--depth", type=int, default=5)
    parser.add_argument("--top-n", type=int, default=500)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--runs", type=int, default=3, help="of each variant")
    parser.add_argument("--out", type=Path, metavar="FILE", help="append each run's profiles and decisions, as a line")
    options = parser.parse_args()
    if min(options.hosts, options.pages, options.depth, options.top_n, options.runs) < 1:
        parser.error("--hosts, --pages, --depth, --top-n and --runs must be at least 1")
    try:
        runs = measure(options)
    except (BenchmarkError, CrawlError, OSError) as error:
        sys.exit(str(error))
    print(
        f"{options.hosts} hosts of {options.pages} pages, {options.depth} rounds of up to {options.top_n} URLs, "
        f"{os.cpu_count()} cores; median (range) of {options.runs}"
    )
    report(runs)


if __name__ == "__main__":
    main()
