"""Pages per second of crawltune and of tuned Scrapy, on equal hosts that answer at once.

Both are timed from start to exit, with no delay, and share the machine with the server.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import CRAWLTUNE, BenchmarkError, Timing, median_with_range, time_command
from dev.web import Web, serve
from dev.web.sites import wide_paths, wide_sites

PEERS = Path(__file__).with_name("peers")
Command = Callable[[Path, Path], list[str | Path]]  # from the seed file and the output folder


def check_log(name: str, web: Web, hosts: list[str], pages: int) -> None:
    """Every page and each robots.txt was requested once, and nothing else."""
    paths = ["/robots.txt", *wide_paths(pages)]
    expected = Counter(host + path for host in hosts for path in paths)
    requested = Counter(hit.host + hit.path for hit in web.log)
    for fault, urls in (("missed", expected - requested), ("made needless requests for", requested - expected)):
        if urls:
            raise BenchmarkError(f"{name} {fault} {len(urls)} URLs, such as {next(iter(urls))}.")


def measure(commands: dict[str, Command], hosts: int, pages: int, runs: int) -> dict[str, list[Timing]]:
    """The crawlers take turns, so that a change in the machine's load meets both."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    sites = wide_sites(hosts, pages)
    with serve(sites) as web:
        for run in range(1, runs + 1):
            for name, command in commands.items():
                web.clear()
                with tempfile.TemporaryDirectory(prefix="crawltune-speed-") as folder:
                    seeds = Path(folder, "seeds.txt")
                    seeds.write_text("".join(f"{web.url(host=host)}\n" for host in sites))
                    timing = time_command(command(seeds, Path(folder, "crawl")))
                check_log(name, web, list(sites), pages)
                print(f"run {run}: {name} took {timing.seconds:.1f} s", file=sys.stderr)
                timings[name].append(timing)
    return timings


def report(timings: dict[str, list[Timing]], pages: int) -> None:
    print(f"{'':<11}{'pages/s':<24}CPU ms/page")
    for name, runs in timings.items():
        speed = median_with_range((pages / run.seconds for run in runs), digits=0)
        print(f"{name:<11}{speed:<24}{median_with_range(1000 * run.cpu_seconds / pages for run in runs)}")
    pairs = zip(timings["crawltune"], timings["Scrapy"], strict=True)
    ratio = median_with_range(theirs.seconds / ours.seconds for ours, theirs in pairs)
    print(f"crawltune makes {ratio} times Scrapy's pages per second.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--pages", type=int, default=100, help="of each host")
    parser.add_argument("--runs", type=int, default=3, help="of each crawler")
    parser.add_argument("--peer-python", type=Path, default=".venv-peers/bin/python", help="a Python that has Scrapy")
    options = parser.parse_args()
    if min(options.hosts, options.pages, options.runs) < 1:
        parser.error("--hosts, --pages and --runs must be at least 1")
    if not options.peer_python.is_file():
        parser.error(
            f"{options.peer_python} does not exist. To install Scrapy:\n"
            "  python3 -m venv .venv-peers && .venv-peers/bin/pip install -r benchmarks/peers/requirements.txt"
        )
    commands: dict[str, Command] = {
        "crawltune": lambda seeds, out: [CRAWLTUNE, "crawl", seeds, "--dir", out, "-D", "fetcher.server.delay=0"],
        "Scrapy": lambda seeds, out: [options.peer_python, PEERS / "scrapy_peer.py", seeds, out],
    }
    try:
        timings = measure(commands, options.hosts, options.pages, options.runs)
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))
    print(f"{options.hosts} hosts of {options.pages} pages, {os.cpu_count()} cores; median (range) of {options.runs}")
    report(timings, options.hosts * options.pages)


if __name__ == "__main__":
    main()
