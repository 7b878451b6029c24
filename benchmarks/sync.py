"""A first sync to PostgreSQL beside an export of the same Markdown, and a sync after a few changes beside the first."""

import argparse
import random
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measure import CRAWLTUNE, BenchmarkError, time_command
from dev.postgres import running
from dev.web import Request, Response, serve

HOSTS = 100
_WORDS = ["".join(random.Random(n).choices("aeioulmnrstdk", k=2 + n % 8)) for n in range(5000)]


class Manuals:
    """Pages of about 4,500 characters, in three sections, between a menu and a footer."""

    def __init__(self) -> None:
        self.edited: set[tuple[str, str]] = set()

    def __call__(self, request: Request) -> Response:
        if request.path == "/robots.txt":
            return Response(status=404)
        chance = random.Random(f"{request.host}{request.path}")
        texts = [" ".join(chance.choices(_WORDS, k=75)) + "." for _ in range(9)]
        texts[4] += " It was edited." * ((request.host, request.path) in self.edited)
        main = "".join(f"<h2>{text[:20]}</h2>" * (n % 3 == 0) + f"<p>{text}</p>" for n, text in enumerate(texts))
        menu = "".join(f'<li><a href="/{n}">Part {n}</a>' for n in range(10))
        return Response(
            f"<title>{texts[0][:30]}</title><nav>{menu}</nav><main><h1>{request.path}</h1>{main}</main><footer>End</footer>"
        )


def measured(command: Sequence[str | Path]) -> tuple[float, float]:
    """Its seconds, and the most megabytes that all its processes held together."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.5):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)))

    threading.Thread(target=watch, daemon=True).start()
    try:
        return time_command(command).seconds, peak / 1e6
    finally:
        done.set()


def _count(url: str, query: str) -> int:
    import psycopg2

    with psycopg2.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sync", description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--changes", type=int, default=HOSTS, help=f"At most {HOSTS}: one on each of so many hosts.")
    options = parser.parse_args()
    hosts, site = [f"127.61.0.{n + 1}" for n in range(HOSTS)], Manuals()
    with (
        tempfile.TemporaryDirectory(prefix="crawltune-sync-") as scratch,
        tempfile.TemporaryDirectory(prefix="crawltune-postgres-") as home,
        running(Path(home)) as url,
        serve(dict.fromkeys(hosts, site)) as web,
    ):
        where = ["--dir", Path(scratch, "crawl")]
        (seeds := Path(scratch, "seeds.txt")).write_text(
            "\n".join(web.url(f"/{n // HOSTS}", hosts[n % HOSTS]) for n in range(options.pages))
        )
        time_command(
            [
                CRAWLTUNE,
                "crawl",
                seeds,
                *where,
                "--depth",
                "1",
                "--top-n",
                str(options.pages),
                "-D",
                "fetcher.server.delay=0",
            ]
        )
        commands = {"export": ["export", "--documents", "--output", Path(scratch, "pages.jsonl")]}
        commands |= {
            "first sync": ["sync", url],
            "first sync with chunks": ["sync", url, "--chunks", "--table", "both"],
        }
        figures = {name: measured([CRAWLTUNE, *words, *where]) for name, words in commands.items()}
        site.edited = {(host, "/0") for host in hosts[: options.changes]}
        time_command([CRAWLTUNE, "crawl", *where, "--refetch-matching", "/0$"])
        for name in list(commands)[1:]:
            figures[name.replace("first", "next")] = measured([CRAWLTUNE, *commands[name], *where])
        for table in ("crawl_pages", '"both"'):
            counts = [
                _count(url, f"SELECT count(*) FROM {table} WHERE markdown LIKE '%{text}%'")
                for text in ("", "It was edited")
            ]
            if counts != [options.pages, options.changes]:
                raise BenchmarkError(f"{table} holds {counts[0]} pages, of which {counts[1]} are edited")
    for name, (seconds, megabytes) in figures.items():
        other = name.replace("next", "first") if name.startswith("next") else "export"
        print(f"{name}: {seconds:.1f} s, {seconds / figures[other][0]:.3f} times the {other}; {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
