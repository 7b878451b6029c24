"""What rendering costs: pages per second on a Vue app against Crawlee, and what `--render auto` adds to plain pages.

All are timed from start to exit, with no delay and the same Chromium, and share the machine with the servers.
crawltune renders one page of a host at a time. Crawlee has no limit for a host, so on one host it has all its tabs
there, and on four hosts the two may have equally many pages open. `--tabs 1` holds it to one page in all.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.measure import CRAWLTUNE, BenchmarkError, median_with_range, time_command
from crawltune.fetch.browser.chromium import LEAN
from dev.apps.content import App
from dev.apps.installs import AppError
from dev.apps.vue import vue_app
from dev.web import serve
from dev.web.manuals import manual_sites

PEER = Path(__file__).with_name("peers") / "crawlee_browser_peer.py"
HOST_COUNTS = (1, 4)
Record = dict[str, Any]


@contextmanager
def _workspace(urls: Iterable[str]) -> Iterator[tuple[Path, Path]]:
    """A seed file, and a place for the crawl."""
    with tempfile.TemporaryDirectory(prefix="crawltune-rendering-") as folder:
        seeds = Path(folder, "seeds.txt")
        seeds.write_text("".join(f"{url}\n" for url in urls))
        yield seeds, Path(folder, "crawl")


def run_crawltune(urls: list[str], mode: str, fields: str, delay: float = 0) -> tuple[float, list[Record]]:
    with _workspace(urls) as (seeds, out):
        options = ["--render", mode, "-D", f"fetcher.server.delay={delay}"]
        seconds = time_command([CRAWLTUNE, "crawl", seeds, "--dir", out, *options]).seconds
        done = subprocess.run([CRAWLTUNE, "export", "--dir", out, "--fields", fields], capture_output=True)
    if done.returncode:
        raise BenchmarkError(f"crawltune export ended with status {done.returncode}:\n{done.stderr.decode()[-2000:]}")
    return seconds, [json.loads(line) for line in done.stdout.splitlines()]


def run_crawlee(urls: list[str], options: argparse.Namespace) -> tuple[float, list[Record]]:
    with _workspace(urls) as (seeds, out):
        command = [options.peer_python, PEER, seeds, out, str(options.tabs), str(options.quiet), *LEAN]
        seconds = time_command(command).seconds
        return seconds, [json.loads(line) for line in (out / "pages.jsonl").read_bytes().splitlines()]


def check_phrases(name: str, apps: list[App], records: list[Record]) -> None:
    texts = {record["url"]: record["text"] or "" for record in records}
    if missed := [url for app in apps for url, phrase in app.pages.items() if phrase not in texts.get(url, "")]:
        raise BenchmarkError(f"{name} missed the text of {len(missed)} pages, such as {missed[0]}.")


def _ratios(above: list[float], below: list[float]) -> str:
    return median_with_range(one / other for one, other in zip(above, below, strict=True))


def compare_with_crawlee(hosts: int, options: argparse.Namespace) -> None:
    """The crawlers take turns, so that a change in the load meets both."""
    times: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        apps = [stack.enter_context(vue_app(f"127.51.0.{n + 1}", options.pages // hosts)) for n in range(hosts)]
        urls, pages = [app.url for app in apps], sum(len(app.pages) for app in apps)
        for run in range(1, options.runs + 1):
            for name in ("crawltune", "Crawlee"):
                is_ours = name == "crawltune"
                seconds, records = run_crawltune(urls, "auto", "url,text") if is_ours else run_crawlee(urls, options)
                check_phrases(name, apps, records)
                print(f"run {run}: {name} took {seconds:.1f} s", file=sys.stderr)
                times[name].append(seconds)
    where = "1 host" if hosts == 1 else f"{hosts} hosts"
    print(f"\n{pages} pages of the Vue app on {where}, in pages/s; Crawlee has {options.tabs} tabs")
    for name, runs in times.items():
        print(f"{name:<24}{median_with_range(pages / seconds for seconds in runs)}")
    print(f"{'crawltune over Crawlee':<24}{_ratios(times['Crawlee'], times['crawltune'])}")


def compare_with_off(options: argparse.Namespace) -> None:
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    mixed, alone = "beside the app, to their last request", "alone, start to exit"
    sites, first = manual_sites(), set[str]()
    with serve(sites) as web, vue_app("127.51.0.1", options.pages) as app:
        manuals = [web.url("/index.html", host) for host in sites]
        for run in range(1, options.runs + 1):
            for kind, mode in ((mixed, "auto"), (mixed, "off"), (alone, "auto"), (alone, "off")):
                web.clear()
                urls, start = [*manuals, app.url] if kind == mixed else manuals, time.monotonic()
                seconds, records = run_crawltune(urls, mode, "url,rendered", options.delay)
                found = _check_manuals(app, records, app_is_rendered=(kind, mode) == (mixed, "auto"))
                first = first or found
                if differing := first ^ found:
                    raise BenchmarkError(
                        f"--render {mode} differs by {len(differing)} pages, such as {min(differing)}."
                    )
                times[kind, mode].append(max(hit.end for hit in web.log) - start if kind == mixed else seconds)
                print(f"run {run}: {mode}, {kind}: {times[kind, mode][-1]:.1f} s", file=sys.stderr)
    print(f"\n{len(first)} pages of the manuals, of which 0 were rendered; delay {options.delay:g} s; in seconds")
    print(f"{'':<40}{'auto':<26}{'off':<26}auto over off")
    for kind in (mixed, alone):
        auto, off = times[kind, "auto"], times[kind, "off"]
        print(f"{kind:<40}{median_with_range(auto):<26}{median_with_range(off):<26}{_ratios(auto, off)}")


def _check_manuals(app: App, records: list[Record], app_is_rendered: bool) -> set[str]:
    """The manuals' URLs. None of them may have been rendered."""
    manuals = {record["url"] for record in records if not record["url"].startswith(app.url)}
    rendered = {record["url"] for record in records if record["rendered"]}
    if needless := manuals & rendered:
        raise BenchmarkError(f"{len(needless)} pages of the manuals were rendered, such as {min(needless)}.")
    if app_is_rendered and (missed := app.pages.keys() - rendered):
        raise BenchmarkError(f"{len(missed)} pages of the app were not rendered, such as {min(missed)}.")
    return manuals


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rendering", description=__doc__)
    parser.add_argument("--only", choices=("app", "manuals"), help="one of the two comparisons")
    parser.add_argument("--pages", type=int, default=24, help="of the app, on all its hosts together")
    parser.add_argument("--runs", type=int, default=3, help="of each crawl")
    parser.add_argument("--delay", type=float, default=0, help="seconds, in the crawls of the manuals only")
    parser.add_argument("--tabs", type=int, default=4, help="pages that Crawlee has open at once")
    parser.add_argument("--quiet", type=float, default=0.03, help="seconds without a change until Crawlee reads a page")
    parser.add_argument(
        "--peer-python", type=Path, default=".venv-peers/bin/python", help="a Python that has the peers"
    )
    options = parser.parse_args()
    if min(options.runs, options.tabs) < 1 or options.pages < max(HOST_COUNTS):
        parser.error(f"--runs and --tabs must be at least 1, and --pages at least {max(HOST_COUNTS)}")
    if options.only != "manuals" and not options.peer_python.is_file():
        parser.error(f"{options.peer_python} does not exist. `make bench` installs the peers.")
    print(f"{os.cpu_count()} cores; median (range) of {options.runs}")
    try:
        if options.only != "manuals":
            for hosts in HOST_COUNTS:
                compare_with_crawlee(hosts, options)
        if options.only != "app":
            compare_with_off(options)
    except (AppError, BenchmarkError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
