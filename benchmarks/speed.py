"""Pages per second of crawltune and of tuned Scrapy and Crawlee, on equal hosts or on real manuals.

All are timed from start to exit, with no delay, and share the machine with the server.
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
from dev.web.manuals import manual_sites
from dev.web.sites import wide_paths, wide_sites

PEERS = Path(__file__).with_name("peers")
Command = Callable[[Path, Path], list[str | Path]]  # from the seed file and the output folder


def check_wide(name: str, web: Web, hosts: list[str], pages: int) -> None:
    """Every page and each robots.txt was requested once, and nothing else."""
    paths = ["/robots.txt", *wide_paths(pages)]
    expected = Counter(host + path for host in hosts for path in paths)
    requested = Counter(hit.host + hit.path for hit in web.log)
    for fault, urls in (("missed", expected - requested), ("made needless requests for", requested - expected)):
        if urls:
            raise BenchmarkError(f"{name} {fault} {len(urls)} URLs, such as {next(iter(urls))}.")


def _html_pages(web: Web) -> set[str]:
    return {hit.host + hit.path for hit in web.log if hit.status == 200 and hit.path.endswith(".html")}


def measure(commands: dict[str, Command], options: argparse.Namespace) -> tuple[dict[str, list[Timing]], int]:
    """The timings, and the pages of a crawl. The crawlers take turns, so that a change in the load meets all."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    is_wide, first = options.web == "wide", set[str]()
    sites = wide_sites(options.hosts, options.pages) if is_wide else manual_sites()
    with serve(sites) as web:
        for run in range(1, options.runs + 1):
            for name, command in commands.items():
                web.clear()
                with tempfile.TemporaryDirectory(prefix="crawltune-speed-") as folder:
                    seeds = Path(folder, "seeds.txt")
                    seeds.write_text("".join(f"{web.url('/' if is_wide else '/index.html', host)}\n" for host in sites))
                    timing = time_command(command(seeds, Path(folder, "crawl")))
                first = first or _html_pages(web)
                if is_wide:
                    check_wide(name, web, list(sites), options.pages)
                elif differing := first ^ _html_pages(web):
                    raise BenchmarkError(f"{name} differs by {len(differing)} pages, such as {min(differing)}.")
                print(f"run {run}: {name} took {timing.seconds:.1f} s", file=sys.stderr)
                timings[name].append(timing)
    return timings, options.hosts * options.pages if is_wide else len(first)


def report(timings: dict[str, list[Timing]], pages: int) -> None:
    print(f"{'':<11}{'pages/s':<24}{'CPU ms/page':<24}crawltune's pages/s over its")
    for name, runs in timings.items():
        speed = median_with_range((pages / run.seconds for run in runs), digits=0)
        cpu = median_with_range(1000 * run.cpu_seconds / pages for run in runs)
        ratios = (theirs.seconds / ours.seconds for ours, theirs in zip(timings["crawltune"], runs, strict=True))
        print(f"{name:<11}{speed:<24}{cpu:<24}{'' if name == 'crawltune' else median_with_range(ratios)}")


def _crawl_with(program: Path) -> Command:
    return lambda seeds, out: [program, "crawl", seeds, "--dir", out, "-D", "fetcher.server.delay=0"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--web", choices=("wide", "docs"), default="wide")
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--pages", type=int, default=200, help="of each host")
    parser.add_argument("--runs", type=int, default=3, help="of each crawler")
    parser.add_argument(
        "--peer-python", type=Path, default=".venv-peers/bin/python", help="a Python that has the peers"
    )
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="another crawltune, in place of the peers")
    options = parser.parse_args()
    if min(options.hosts, options.pages, options.runs) < 1:
        parser.error("--hosts, --pages and --runs must be at least 1")
    if not options.against and not options.peer_python.is_file():
        parser.error(f"{options.peer_python} does not exist. `make bench` installs the peers.")
    commands = {"crawltune": _crawl_with(CRAWLTUNE)}
    if options.against:
        commands["other"] = _crawl_with(options.against)
    else:
        commands["Scrapy"] = lambda seeds, out: [options.peer_python, PEERS / "scrapy_peer.py", seeds, out]
        if options.web == "wide":
            commands["Crawlee"] = lambda seeds, out: [options.peer_python, PEERS / "crawlee_peer.py", seeds, out]
    try:
        timings, pages = measure(commands, options)
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))
    print(f"{pages} pages of the {options.web} web, {os.cpu_count()} cores; median (range) of {options.runs}")
    report(timings, pages)


if __name__ == "__main__":
    main()
