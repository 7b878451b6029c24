"""How long each page of the dashboard takes to make, for a crawl with a large table."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.filler import fill
from benchmarks.measure import CRAWLTUNE, median_with_range, time_command
from crawltune.config import Settings
from crawltune.report.runs import unasked
from crawltune.report.web import browsing, pages
from crawltune.report.web.view import CrawlView
from crawltune.storage.fs import open_files
from dev.web import Request, Response, page, serve

REAL_PAGES = 20  # of each host


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dashboard", description=__doc__)
    parser.add_argument("--urls", type=int, default=1_000_000)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    hosts = [f"127.70.{n // 200}.{n % 200 + 1}" for n in range(options.hosts)]

    def answer(request: Request) -> Response:
        """Every tenth page is missing, and every seventh changes."""
        if (number := sum(request.path.encode())) % 10 == 0:
            return Response(status=404)
        text = f"Tide table {request.host}{request.path}, edition {request.count if number % 7 == 0 else 1}"
        return page(request.path, *(f"/{n}" for n in range(REAL_PAGES)), text=text)

    with (
        tempfile.TemporaryDirectory(prefix="crawltune-dashboard-") as scratch,
        serve(dict.fromkeys(hosts, answer)) as web,
    ):
        folder = f"{scratch}/crawl"
        sites = [web.url("/", host) for host in hosts]
        fill(folder, sites, options.urls // options.hosts)
        (seeds := Path(scratch, "seeds")).write_text(
            "\n".join(f"{site}{n}" for site in sites for n in range(REAL_PAGES))
        )
        crawl = [
            CRAWLTUNE,
            "crawl",
            seeds,
            "--dir",
            folder,
            "--index",
            "-D",
            "fetcher.server.delay=0",
            "-D",
            "db.max.hops=1",
        ]
        for more in ([], ["--add-days", "31"]):
            time_command([*crawl, *more])
        files, settings = open_files(folder), Settings()
        view = partial(CrawlView, files, lambda *_: "")
        views = {
            "crawls": lambda: pages.list_page(scratch, {"crawl": files}, lambda *_: "", unasked),
            "overview": lambda: pages.crawl_page(view(), settings),
            "failures": lambda: browsing.failures_page(view(), 2),
            "pages": lambda: browsing.pages_page(view(), "", "", "", 10_000),
            "pages, filtered": lambda: browsing.pages_page(view(), "unfetched", "", "Comments/99", 1),
            "one page": lambda: browsing.record_page(view(), settings, f"{sites[0]}1"),
            "changes": lambda: browsing.changes_page(view(), None, "", 1),
            "changes of run 1": lambda: browsing.changes_page(view(), 1, "", 1),
            "search": lambda: browsing.search_page(view(), settings, "tide table", 1),
        }
        for name, view in views.items():
            seconds = []
            for _ in range(options.runs):
                start = time.perf_counter()
                view()
                seconds.append(time.perf_counter() - start)
            print(f"{name:<18}{median_with_range(seconds)} s")


if __name__ == "__main__":
    main()
