"""Pages per second of crawltune and of tuned Colly, Scrapy and Crawlee, on equal hosts or on real manuals.

All are timed from start to exit, by default with no delay, and share the machine with the server.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.measure import CRAWLTUNE, BenchmarkError, Timing, median_with_range, time_command
from benchmarks.stored_pages import read_labelled
from crawltune.support.certificates import CA_VARIABLES, PROXY_VARIABLES
from dev.web import Request, Response, Site, Web, serve
from dev.web.large import large_sites
from dev.web.manuals import manual_sites
from dev.web.names import serve_names
from dev.web.sites import listing_sites, wide_paths, wide_sites
from tests.certificates import self_signed

PEERS = Path(__file__).with_name("peers")
PEER_NAMES = ("colly", "scrapy", "crawlee")
SIZES = {"wide": (100, 200), "large": (50, 100), "listing": (1, 1000)}  # hosts, and the pages of each
LATENCY = 0.1  # seconds before each response and each answer of the name server, where there is any
Command = Callable[[Path, Path], list[str | Path]]  # from the seed file and the output folder


@dataclass(frozen=True)
class Served:
    web: Web
    hosts: list[str]  # as the seeds name them
    prefix: list[str]  # what a crawler's command line starts with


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


def _sites(options: argparse.Namespace) -> dict[str, Site]:
    if options.web == "docs":
        return manual_sites()
    if options.web == "wide":
        return wide_sites(options.hosts, options.pages, "https" if options.remote else "http")
    if options.web == "listing":
        return listing_sites(options.hosts, options.pages, "next" if options.marked else "")
    samples = [row["html"] for row in read_labelled(options.samples)] if options.samples else []
    return large_sites(options.hosts, options.pages, samples)


def _late(site: Site, request: Request) -> Response:
    response = site(request) if callable(site) else site[request.path]
    response.wait = LATENCY
    return response


@contextmanager
def _nearby(sites: dict[str, Site]) -> Iterator[Served]:
    with serve(sites) as web:
        yield Served(web, list(sites), [])


@contextmanager
def _remote(sites: dict[str, Site]) -> Iterator[Served]:
    addresses = {f"site{number}.test": address for number, address in enumerate(sites)}
    late = {address: partial(_late, site) for address, site in sites.items()}
    with (
        tempfile.TemporaryDirectory(prefix="crawltune-speed-") as folder,
        serve(late, self_signed(Path(folder), *addresses)) as web,
        serve_names(addresses, LATENCY) as names,
    ):
        # Each crawler trusts this one certificate, and none may hand the names to a proxy.
        unset = [f"--unset={name}" for name in (*CA_VARIABLES, *PROXY_VARIABLES)]
        yield Served(web, list(addresses), [*names.prefix, "env", *unset, f"SSL_CERT_FILE={folder}/server.pem"])


def measure(commands: dict[str, Command], options: argparse.Namespace) -> tuple[dict[str, list[Timing]], int]:
    """The timings, and the pages of a crawl. The crawlers take turns, so that a change in the load meets all."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    is_even, first = options.web in SIZES, set[str]()
    sites = _sites(options)
    if options.late and not options.remote:
        sites = {address: partial(_late, site) for address, site in sites.items()}
    with (_remote if options.remote else _nearby)(sites) as served:
        web = served.web
        seed_lines = "".join(f"{web.url('/' if is_even else '/index.html', host)}\n" for host in served.hosts)
        for run in range(1, options.runs + 1):
            for name, command in commands.items():
                web.clear()
                with tempfile.TemporaryDirectory(prefix="crawltune-speed-") as folder:
                    (seeds := Path(folder, "seeds.txt")).write_text(seed_lines)
                    timing = time_command([*served.prefix, *command(seeds, Path(folder, "crawl"))])
                first = first or _html_pages(web)
                if is_even:
                    check_wide(name, web, list(sites), options.pages)
                elif differing := first ^ _html_pages(web):
                    raise BenchmarkError(f"{name} differs by {len(differing)} pages, such as {min(differing)}.")
                print(f"run {run}: {name} took {timing.seconds:.1f} s", file=sys.stderr)
                timings[name].append(timing)
    return timings, options.hosts * options.pages if is_even else len(first)


def report(timings: dict[str, list[Timing]], pages: int) -> None:
    print(f"{'':<11}{'pages/s':<24}{'seconds':<24}{'CPU ms/page':<28}{'MB':<8}crawltune's pages/s over its")
    for name, runs in timings.items():
        speed = median_with_range((pages / run.seconds for run in runs), digits=0)
        cpu = median_with_range(1000 * run.cpu_seconds / pages for run in runs)
        ratios = (theirs.seconds / ours.seconds for ours, theirs in zip(timings["crawltune"], runs, strict=True))
        seconds, memory = median_with_range(run.seconds for run in runs), max(run.total_mb for run in runs)
        ratio = "" if name == "crawltune" else median_with_range(ratios)
        print(f"{name:<11}{speed:<24}{seconds:<24}{cpu:<28}{memory:<8.0f}{ratio}")


def _crawl_with(program: Path, delay: float) -> Command:
    return lambda seeds, out: [program, "crawl", seeds, "--dir", out, "-D", f"fetcher.server.delay={delay}"]


def _peer(name: str, options: argparse.Namespace) -> Command:
    start = [options.colly] if name == "colly" else [options.peer_python, PEERS / f"{name}_peer.py"]
    if not start[0].is_file():
        raise BenchmarkError(f"{start[0]} does not exist. `make peers` installs the peers.")
    return lambda seeds, out: [*start, seeds, out, *(["--remote"] if name == "scrapy" and options.remote else [])]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--web", choices=(*SIZES, "docs"), help="pages of 30 kB (the default) or 200 kB, a chain of pages, or manuals")
    add("--samples", type=Path, metavar="FILE", help="real pages for the large web: JSON Lines in xz, with `html`")
    add("--hosts", type=int, help="by default 100 wide ones, or 50 large ones")
    add("--pages", type=int, help="of each host; by default 200 wide ones, or 100 large ones")
    add("--remote", action="store_true", help="with host names, TLS and 100 ms of latency; needs root")
    add("--late", action="store_true", help="with 100 ms before each answer")
    add("--unmarked", dest="marked", action="store_false", help="a listing without rel=next, so a round for each page")
    add("--delay", type=float, default=0, help="seconds; crawltune is then set against the delay alone")
    add("--runs", type=int, default=3, help="of each crawler")
    add("--peers", nargs="*", choices=PEER_NAMES, help="by default all that can crawl the web as crawltune does")
    add("--peer-python", type=Path, default=".venv-peers/bin/python", help="a Python that has Scrapy and Crawlee")
    add("--colly", type=Path, default=".peers/colly", metavar="PROGRAM", help="as `make peers` builds it")
    add("--against", type=Path, metavar="PROGRAM", help="another crawltune, by default in place of the peers")
    options = parser.parse_args()
    options.web = options.web or ("large" if options.samples else "wide")
    if options.samples and options.web != "large":
        parser.error("--samples is for the large web")
    if any(number is not None and number < 1 for number in (options.hosts, options.pages, options.runs)):
        parser.error("--hosts, --pages and --runs must be at least 1")
    if options.remote and os.geteuid():
        parser.error("--remote needs root, for a name server of its own")
    if size := SIZES.get(options.web):
        options.hosts, options.pages = options.hosts or size[0], options.pages or size[1]
    # Crawlee has no limit for each host. With few hosts or slow ones, it would gain by being less polite.
    is_for_crawlee = options.web in ("wide", "large") and not (options.remote or options.late)
    able = [name for name in PEER_NAMES if name != "crawlee" or is_for_crawlee]
    if options.peers is None:
        options.peers = [] if options.against or options.delay else able
    elif options.delay and options.peers:
        parser.error("the peers are built for no delay")
    elif not set(options.peers) <= set(able):
        parser.error("Crawlee cannot keep to one request a host, which few or slow hosts need")
    return options


def main() -> None:
    options = _options()
    commands = {"crawltune": _crawl_with(CRAWLTUNE, options.delay)}
    if options.against:
        commands["other"] = _crawl_with(options.against, options.delay)
    try:
        commands |= {name.title(): _peer(name, options) for name in options.peers}
        timings, pages = measure(commands, options)
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))
    kind = "remote " if options.remote else "late " * options.late
    web = f"{kind}{options.web} web{f' of {options.samples.name}' if options.samples else ''}"
    print(f"{pages} pages of the {web}, {os.cpu_count()} cores; median (range) of {options.runs}")
    report(timings, pages)
    if options.delay and options.web in SIZES:
        least = options.delay * options.pages  # robots.txt comes first
        ratio = median_with_range(each.seconds / least for each in timings["crawltune"])
        print(f"Against the {least:g} s that the delay takes: {ratio}")


if __name__ == "__main__":
    main()
