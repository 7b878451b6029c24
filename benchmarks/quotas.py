"""Pages per second with the tuner's host quotas, without any, and with fixed caps, on hosts of unequal size and speed.

Each crawl is timed from start to exit, so tuning counts.
"""

import argparse
import math
import os
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.crawls import Run, print_accuracy, run_crawl, write_seeds
from benchmarks.measure import BenchmarkError, median_with_range
from crawltune.report.accuracy import error_in_words, median_error
from dev.web import serve
from dev.web.sites import tail_sites

CAPS = {f"cap-{count}": ["--tune", "off", "-D", f"generate.max.count={count}"] for count in (3, 5, 8)}
VARIANTS = {"off": ["--tune", "off"], "tuned": ["--tune", "continuous"], **CAPS}


def crawl(variant: str, options: argparse.Namespace) -> tuple[Run, float]:
    """The run, and the smallest gap between requests to one host, which is infinite if none was seen."""
    arguments = [*VARIANTS[variant], "--rounds", str(options.depth), "--top-n", str(options.top_n)]
    arguments += ["-D", f"fetcher.server.delay={options.delay}"]
    with tempfile.TemporaryDirectory(prefix="crawltune-quotas-") as folder:
        if options.seeds:
            return run_crawl(options.seeds, Path(folder, "crawl"), *arguments), math.inf
        sites = tail_sites(options.hosts, options.pages)
        with serve(sites) as web:  # anew for each run, so that the same pages fail twice
            run = run_crawl(write_seeds(folder, web, sites), Path(folder, "crawl"), *arguments)
    pages = {(hit.host, hit.path) for hit in web.log if hit.status == 200 and hit.path != "/robots.txt"}
    return replace(run, pages=len(pages)), min((gap for host in sites for gap in web.gaps(host)), default=math.inf)


def speed(run: Run) -> float:
    return run.pages / run.seconds


def gap_in_words(gap: float) -> str:
    return f"{gap:.4f} s" if math.isfinite(gap) else "not seen"


def measure(options: argparse.Namespace) -> tuple[dict[str, list[Run]], dict[str, float]]:
    runs: dict[str, list[Run]] = {variant: [] for variant in options.variants}
    gaps = dict.fromkeys(runs, math.inf)
    for number in range(1, options.runs + 1):
        for variant in runs:
            run, gap = crawl(variant, options)
            if not run.pages:
                raise BenchmarkError(f"{variant} fetched no page.")
            line = f"run {number}: {variant} made {speed(run):.1f} pages/s, {run.pages} in {run.seconds:.1f} s"
            line += f"; smallest gap {gap_in_words(gap)}"
            line += f"; prediction error {error_in_words(median_error(run.profiles))}" if variant == "tuned" else ""
            print(line, file=sys.stderr)
            runs[variant].append(run)
            gaps[variant] = min(gaps[variant], gap)
    return runs, gaps


def report(runs: dict[str, list[Run]], gaps: dict[str, float]) -> None:
    print(f"{'':<8}{'pages/s':<26}{'pages':<26}smallest gap")
    for variant, own in runs.items():
        speeds, pages = median_with_range(map(speed, own), 1), median_with_range((run.pages for run in own), 0)
        print(f"{variant:<8}{speeds:<26}{pages:<26}{gap_in_words(gaps[variant])}")
    if "tuned" not in runs:
        return
    caps = [variant for variant in runs if variant in CAPS]
    best = max(caps, key=lambda variant: statistics.median(map(speed, runs[variant])), default="")
    for variant, name in (("off", "off"), (best, f"the best fixed cap, {best}")):
        if variant in runs:
            pairs = zip(runs["tuned"], runs[variant], strict=True)
            ratio = median_with_range(speed(ours) / speed(theirs) for ours, theirs in pairs)
            print(f"tuned makes {ratio} times the pages per second of {name}.")
    print_accuracy(runs["tuned"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quotas", description=__doc__)
    parser.add_argument("--hosts", type=int, default=200)
    parser.add_argument("--pages", type=int, default=1000, help="of the largest host")
    parser.add_argument("--depth", type=int, default=9)
    parser.add_argument("--top-n", type=int, default=1000)
    parser.add_argument("--delay", type=float, default=0.1, help="in seconds")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--runs", type=int, default=3, help="of each variant")
    parser.add_argument("--seeds", type=Path, metavar="FILE", help="crawl a web that is already served")
    options = parser.parse_args()
    if min(options.hosts, options.pages, options.depth, options.top_n, options.runs) < 1:
        parser.error("--hosts, --pages, --depth, --top-n and --runs must be at least 1")
    try:
        runs, gaps = measure(options)
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))
    web = options.seeds or f"{options.hosts} hosts of up to {options.pages} pages"
    print(
        f"{web}, {options.depth} rounds of up to {options.top_n} URLs, delay {options.delay} s, "
        f"{os.cpu_count()} cores; median (range) of {options.runs}"
    )
    report(runs, gaps)
    if hasty := [variant for variant, gap in gaps.items() if gap < options.delay]:
        sys.exit(f"A gap was shorter than the delay with {', '.join(hasty)}.")


if __name__ == "__main__":
    main()
