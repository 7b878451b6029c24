"""What a recrawl costs: pages that answer 304 against their first crawl, and generate with `--revisit` or without."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks import filler
from benchmarks.crawls import status_of, write_seeds
from benchmarks.measure import CRAWLTUNE, BenchmarkError, median_with_range, time_command
from dev.web import Request, Response, serve
from dev.web.large import large_sites
from dev.web.messages import Handler
from dev.web.sites import wide_sites

HOSTS = 100


def never_changing(site: Handler, request: Request) -> Response:
    if request.headers.get("if-none-match"):
        return Response(status=304)
    found = site(request)
    return Response(found.body, found.status, found.headers | {"ETag": '"1"'})


def report(names: tuple[str, str], pairs: list[tuple[float, float]]) -> None:
    for name, seconds in zip(names, zip(*pairs, strict=True), strict=True):
        print(f"{name:<24}{median_with_range(seconds)} s")
    print(f"{'ratio':<24}{median_with_range(second / first for first, second in pairs)}")


def unchanged(options: argparse.Namespace) -> None:
    sites = (large_sites if options.large else wide_sites)(HOSTS, options.pages // HOSTS)
    pairs = []
    with serve({host: partial(never_changing, site) for host, site in sites.items()}) as web:
        for _ in range(options.runs):
            with tempfile.TemporaryDirectory() as folder:
                crawl = [CRAWLTUNE, "crawl", "--dir", f"{folder}/crawl"]
                first = time_command([*crawl, write_seeds(folder, web, sites), "-D", "fetcher.server.delay=0"])
                web.clear()
                pairs.append((first.seconds, time_command([*crawl, "--add-days", "31"]).seconds))
                if (count := sum(hit.status == 304 for hit in web.log)) != options.pages:
                    raise BenchmarkError(f"{count} pages answered 304, not {options.pages}.")
    report(("first crawl", "recrawl"), pairs)


def generate(options: argparse.Namespace) -> None:
    """Both ways open a round of one size, each on a copy of the table."""
    sites = [f"http://127.30.0.{number + 1}/" for number in range(HOSTS)]
    with tempfile.TemporaryDirectory() as folder:
        filler.fill(table := f"{folder}/table", sites, options.urls // HOSTS, options.fetched)

        def seconds(*words: str) -> float:
            subprocess.run(["cp", "-al", table, copy := f"{folder}/copy"], check=True)
            both = [
                "--top-n",
                str(options.round),
                "--add-days",
                str(options.add_days),
                "-D",
                "generate.quota.seconds=0",
            ]
            timing = time_command([CRAWLTUNE, "generate", "--dir", copy, *both, *words])
            if (urls := status_of(copy)["open_round"]["urls"]) != options.round:
                raise BenchmarkError(f"The round has {urls} URLs, not {options.round}.")
            shutil.rmtree(copy)
            return timing.seconds

        pairs = [(seconds(), seconds("--revisit", str(options.round))) for _ in range(options.runs)]
    report(("generate", "generate --revisit"), pairs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recrawl", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    kinds = parser.add_subparsers(required=True)
    (first := kinds.add_parser("unchanged")).set_defaults(run=unchanged)
    first.add_argument("--pages", type=int, default=20_000)
    first.add_argument("--large", action="store_true", help="pages of 200 kB, in place of 30")
    (second := kinds.add_parser("generate")).set_defaults(run=generate)
    second.add_argument("--urls", type=int, default=10_000_000)
    second.add_argument("--fetched", type=float, default=1.0, help="the share of them that has a copy")
    second.add_argument(
        "--add-days", type=float, default=31, help="after 30 days all copies are due, and before 15 none"
    )
    second.add_argument("--round", type=int, default=50_000, help="topN, and the budget")
    options = parser.parse_args()
    try:
        options.run(options)
    except BenchmarkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
