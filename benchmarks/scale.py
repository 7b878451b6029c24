"""Whether time and memory stay in proportion: to the pages of a crawl, and over many rounds."""

import argparse
import os
import sys
from collections import Counter
from pathlib import Path

from benchmarks.crawls import profiles_of, scratch, status_of, write_seeds
from benchmarks.measure import CRAWLTUNE, BenchmarkError, Timing, median_with_range, time_command
from benchmarks.speed import check_wide
from dev.web import Web, serve
from dev.web.sites import wide_paths, wide_sites

HOSTS = 100
NO_DELAY = ("-D", "fetcher.server.delay=0")


def write_table_seeds(path: Path, web: Web, hosts: list[str], paths: list[str]) -> None:
    path.write_text("".join(f"{web.url(page, host)}\n" for host in hosts for page in paths))


def crawl(pages: int) -> Timing:
    sites = wide_sites(HOSTS, pages // HOSTS)
    with serve(sites) as web, scratch("local") as (folder, location):
        timing = time_command([CRAWLTUNE, "crawl", write_seeds(folder, web, sites), "--dir", location, *NO_DELAY])
        check_wide("crawltune", web, list(sites), pages // HOSTS)
    print(f"{pages} pages took {timing.seconds:.1f} s, and {timing.peak_mb:.0f} MB in one process", file=sys.stderr)
    return timing


def sizes(pages: int, runs: int) -> None:
    pairs = [(crawl(pages), crawl(10 * pages)) for _ in range(runs)]
    print(
        f"{10 * pages} pages take {median_with_range(b.seconds / a.seconds for a, b in pairs)} times as long as {pages}"
    )
    print(f"The largest process had {median_with_range((large.peak_mb for _, large in pairs), 0)} MB")


def rounds(pages: int, count: int) -> None:
    """Enough seeds to fill the first round; after that the table grows by the links that are found."""
    each = pages * count // HOSTS
    sites = wide_sites(HOSTS, each)
    with serve(sites) as web, scratch("local") as (folder, location):
        write_table_seeds(seeds := Path(folder, "seeds.txt"), web, list(sites), wide_paths(pages // HOSTS))
        limits = ["--rounds", str(count), "--top-n", str(pages)]
        timing = time_command([CRAWLTUNE, "crawl", seeds, "--dir", location, *limits, *NO_DELAY])
        status, seconds = status_of(location), Counter[int]()
        for profile in profiles_of(location):
            seconds[profile["round"]] += profile["seconds"] * (not profile["job"].startswith(("Inject", "LinkDB")))
        tables = len(list(Path(location, "webpage").iterdir()))
    if status["rounds"] != count:
        raise BenchmarkError(f"The crawl made {status['rounds']} rounds, not {count}.")
    print(f"{status['statuses']['fetched']} pages in {timing.seconds:.0f} s, at most {timing.peak_mb:.0f} MB")
    print("Seconds of each round:", " ".join(f"{seconds[number]:.1f}" for number in range(1, count + 1)))
    print(f"Round {count} took {seconds[count] / seconds[5]:.2f} times round 5; {tables} webpage files are left")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("what", choices=("sizes", "rounds"))
    parser.add_argument("--pages", type=int, default=10_000, help="of the smaller crawl, or of a round")
    parser.add_argument("--runs", type=int, default=3, help="of each size")
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    if options.pages < HOSTS or options.runs < 1 or options.rounds < 5:
        parser.error(f"--pages must be at least {HOSTS}, --runs 1 and --rounds 5")
    print(f"{os.cpu_count()} cores")
    try:
        sizes(options.pages, options.runs) if options.what == "sizes" else rounds(options.pages, options.rounds)
    except (BenchmarkError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
