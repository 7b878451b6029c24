"""What tuning gains on Hadoop where UpdateDB and LinkDBA shuffle hundreds of megabytes. Needs `source .hadoop/env`.

A crawl has a small round and then one ten times as large, without uber mode and without quotas. It starts without any
profile, so the large jobs run on what the tuner chose from the small ones.

  crawls  times whole crawls, off and tuned, and keeps the input and the confs of the tuned one's large jobs
  jobs    runs the kept jobs again, on Hadoop's defaults and on the tuner's conf in turn
  search  looks for a better conf for the kept jobs, by real runs
  whatif  sets what `whatif` says after the small round against the large round
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any

from benchmarks.crawls import Run, profiles_of, scratch
from benchmarks.kept_jobs import JOBS, Keeper, KeptJob, Silent
from benchmarks.measure import BenchmarkError, median_with_range
from crawltune.config import Settings
from crawltune.config.table import QUOTA_SECONDS
from crawltune.crawl import open_crawl
from crawltune.engines.contract import COMBINE, MAPS, REDUCES
from crawltune.errors import CrawlError, JobError
from crawltune.model.run import Request
from crawltune.model.values import Conf
from crawltune.report.accuracy import error
from crawltune.report.whatif import whatif
from crawltune.seeds.seedlist import SeedList
from crawltune.storage.fs import open_files
from crawltune.tuning import tunables as names
from dev.web import serve
from dev.web.sites import linked_sites

GROWTH = 10
SETTINGS: Conf = {"fetcher.server.delay": 0.0, QUOTA_SECONDS: 0.0, names.UBER: "false"}
# The search's steps, likeliest first. Settings that only work together move together, since a real run is dear.
STEPS: list[Conf] = [
    {names.REDUCE_MEMORY: 2048, names.SHUFFLE_MERGE: 0.9, names.REDUCE_BUFFER: 0.7},
    {names.SORT_MB: 32, names.SORT_FACTOR: 100},
    {COMBINE: False},
    {names.SLOW_START: 0.0},
    {REDUCES: 4},
    {names.COMPRESS: True},
    {REDUCES: 1},
    {names.SORT_MB: 400, names.SPILL_PERCENT: 0.95, names.MAP_MEMORY: 2048},
    {REDUCES: 2},
    {names.SLOW_START: 1.0},
    {MAPS: 1},
]


def _place(options: argparse.Namespace) -> str:
    if not (root := os.environ.get("CRAWLTUNE_HDFS", "").rstrip("/")):
        raise BenchmarkError("CRAWLTUNE_HDFS is not set. Start Hadoop, then `source .hadoop/env`.")
    return f"{root}/large-jobs-{options.name}"


def _note(options: argparse.Namespace, **record: Any) -> None:
    if options.out:
        with open(options.out, "a") as out:
            print(json.dumps(record), file=out)


def _changes(conf: Conf) -> str:
    changed = (f"{name}={value}" for name, value in names.effective(conf).items() if value != names.DEFAULTS[name])
    return ", ".join(changed) or "the defaults"


def crawl(options: argparse.Namespace, tune: str, *, to_the_end: bool = True) -> Run:
    """The steps of `crawltune crawl`. The time spent on keeping the jobs' input does not count."""
    sites = linked_sites(options.hosts, options.links)
    place = _place(options) if tune != "off" else None
    if place:
        open_files(place).delete("")
    with serve(sites) as web, scratch("hadoop") as (_, location), closing(Keeper(place)) as engine:
        hosts = list(sites)
        seeds = SeedList([web.url(f"/start/{n}", host=hosts[n % len(hosts)]) for n in range(options.pages // GROWTH)])
        files = open_files(location)
        start = time.perf_counter()
        with open_crawl(files, Settings(SETTINGS), engine, Silent(), seeds=seeds, tune=tune) as opened:
            opened.begin_run(Request(None, options.pages, rounds=2))
            opened.inject(seeds)
            while segment := opened.generate():
                opened.fetch()
                opened.parse()
                if segment.round == 2:  # the end of a run leaves LinkDBA's input as it is now
                    start += engine.keep_files(files)
                opened.updatedb()
                opened.tune()
            pages = opened.manifest.statuses["fetched"]
            if to_the_end:
                opened.end_run()
                engine.keep_jobs()
        run = Run(time.perf_counter() - start, pages, profiles_of(location), profiles_of(location, "--decisions"))
    if pages != options.pages + options.pages // GROWTH:
        raise BenchmarkError(f"The crawl fetched {pages} pages, too few for its rounds. Raise --links.")
    _note(options, tune=tune, **asdict(run))
    return run


def _whatif_errors(run: Run) -> Iterator[float]:
    """The large round starts on the table that the small one left, so the table is not scaled."""
    small = [each for each in run.profiles if each["round"] <= 1]
    large = {each["job"]: each for each in run.profiles if each["round"] == 2}
    table = large["GenerateA"]["details"]["workload"]["records"]
    answer = whatif(small, table / GROWTH, {}, GROWTH, 1, None)
    for job in answer["jobs"]:
        predicted, measured = job["predicted_seconds"], large[job["job"]]["seconds"]
        print(f"  {job['job']:<10} whatif {predicted:6.1f} s, measured {measured:6.1f} s on {answer['nodes']} node(s)")
        yield error(predicted, measured)


def _print_whatif(runs: list[Run]) -> None:
    errors = [100 * statistics.median(_whatif_errors(run)) for run in runs]
    print(f"Median error of whatif at {GROWTH} times the input, %: {median_with_range(errors, 0)}")


def _cuts(defaults: list[float], tuned: list[float]) -> str:
    cuts = (100 * (1 - ours / theirs) for theirs, ours in zip(defaults, tuned, strict=True))
    return (
        f"defaults {median_with_range(defaults, 1)} s, tuned {median_with_range(tuned, 1)} s, "
        f"cut {median_with_range(cuts, 1)}%"
    )


def whole_crawls(options: argparse.Namespace) -> None:
    runs: dict[str, list[Run]] = {tune: [] for tune in options.tune}
    for _ in range(options.runs):
        for tune, own in runs.items():
            own.append(run := crawl(options, tune))
            print(f"{tune}: {run.seconds:.1f} s for {run.pages} pages")
            for each in run.profiles:
                print(f"  round {each['round']} {each['job']:<10}{each['seconds']:6.1f} s  {_changes(each['conf'])}")
    if len(runs) == 2:
        print(f"Whole crawl: {_cuts(*([run.seconds for run in runs[tune]] for tune in ('off', 'continuous')))}")
    if "off" in runs:
        _print_whatif(runs["off"])


def check_whatif(options: argparse.Namespace) -> None:
    _print_whatif([crawl(options, "off", to_the_end=False) for _ in range(options.runs)])


def _timed(options: argparse.Namespace, name: str, job: KeptJob, conf: Conf) -> float:
    rerun = job.run(conf)
    print(f"  {name}: {rerun.seconds:.1f} s, {rerun.shuffled_mb:.0f} MB shuffled, on {_changes(conf)}", flush=True)
    _note(options, job=name, conf=conf, **asdict(rerun))
    return rerun.seconds


def compare_jobs(options: argparse.Namespace) -> None:
    jobs = {name: KeptJob(_place(options), name) for name in options.jobs}
    defaults: dict[str, list[float]] = {name: [] for name in jobs}
    tuned: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(options.runs):
        for name, job in jobs.items():
            defaults[name].append(_timed(options, name, job, {}))
            tuned[name].append(_timed(options, name, job, job.tuned))
    for name in jobs:
        print(f"{name}: {_cuts(defaults[name], tuned[name])}")
    sums = ([sum(each) for each in zip(*times.values(), strict=True)] for times in (defaults, tuned))
    print(f"Together: {_cuts(*sums)}")


def _climb(options: argparse.Namespace, name: str, job: KeptJob) -> Conf:
    """The fastest conf but the tuner's. It starts from that one, and keeps each step that is faster."""
    best, least = job.tuned, _timed(options, name, job, job.tuned)
    tried: list[tuple[float, Conf]] = []
    deadline = time.monotonic() + options.seconds
    for step in STEPS:
        conf = best | step
        is_new = names.effective(conf) != names.effective(best)
        if is_new and time.monotonic() < deadline and (COMBINE not in step or name == "UpdateDB"):
            try:
                tried.append((seconds := _timed(options, name, job, conf), conf))
            except JobError:
                print(f"  {name}: failed on {_changes(conf)}")
                continue
            if seconds < least:
                best, least = conf, seconds
    if not tried:
        raise BenchmarkError(f"No other conf for {name} ran to its end. Raise --seconds.")
    return min(tried, key=lambda each: each[0])[1]


def search_jobs(options: argparse.Namespace) -> None:
    """One run may be lucky, so the search's winner and the tuner's conf are then run in turn."""
    for name in options.jobs:
        job = KeptJob(_place(options), name)
        rival = _climb(options, name, job)
        pairs = [[_timed(options, name, job, conf) for conf in (job.tuned, rival)] for _ in range(options.runs)]
        longer = median_with_range((100 * (ours / theirs - 1) for ours, theirs in pairs), 1)
        print(f"{name}: the tuner's conf takes {longer}% longer than {_changes(rival)}")


MODES = {"crawls": whole_crawls, "jobs": compare_jobs, "search": search_jobs, "whatif": check_whatif}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.large_jobs", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--pages", type=int, default=8000, help="of the large round")
    parser.add_argument("--links", type=int, default=200, help="of each page")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tune", nargs="+", choices=("off", "continuous"), default=["off", "continuous"])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seconds", type=float, default=900, help="after which a job's search starts no more runs")
    parser.add_argument("--name", default="kept", help="the kept jobs lie in $CRAWLTUNE_HDFS/large-jobs-NAME")
    parser.add_argument("--out", metavar="FILE", help="append each run's profiles or counters, as a line")
    options = parser.parse_args()
    if min(options.hosts, options.pages, options.links, options.runs) < 1 or options.pages % GROWTH:
        parser.error(f"--hosts, --links and --runs must be at least 1, and --pages a multiple of {GROWTH}")
    try:
        MODES[options.mode](options)
    except (BenchmarkError, CrawlError, OSError) as problem:
        sys.exit(str(problem))


if __name__ == "__main__":
    main()
