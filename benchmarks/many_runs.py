"""What grows over many runs of one crawl. In each run every page is due, and one has changed.

The runs share this process and its workers, so a run's time is without the start of a command.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from crawltune.config import load_settings
from crawltune.config.resolver import Asked, Given, resolve
from crawltune.crawl import open_crawl
from crawltune.deliver.export.pages import records
from crawltune.engines.local import LocalEngine
from crawltune.maintenance.verify import verify
from crawltune.report.progress import LineObserver
from crawltune.seeds.seedlist import SeedList
from crawltune.storage.catalog.folder import snapshot
from crawltune.storage.fs import open_files
from crawltune.support.batches import keep_pandas_out
from dev.web import page, serve
from dev.web.sites import with_validators

PAGES = 20
COLUMNS = ("runs", "s a run", "manifest kB", "metadata kB", "round folders", "all files", "all kB")


def sizes(folder: Path) -> list[int]:
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [
        max(folder.glob("manifests/*.json")).stat().st_size // 1000,
        sum(path.stat().st_size for path in folder.glob("metadata*.db")) // 1000,
        len(list(folder.glob("segments/*"))),
        len(files),
        sum(path.stat().st_size for path in files) // 1000,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.many_runs", description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--every", type=int, default=100, help="runs between two lines")
    parser.add_argument("--keep", type=int, default=0, help="storage.keep.runs")
    options = parser.parse_args()
    keep_pandas_out()
    # Real runs lie further apart than the grace period, so that it holds no file from one to the next.
    given = {"fetcher.server.delay": 0, "storage.grace.period": 0, "storage.keep.runs": options.keep}
    settings = load_settings(None, given | {"db.fetch.interval.default": 60, "db.fetch.schedule.class": "fixed"})
    site = {f"/{n}": page(f"Page {n}", f"/{(n + 1) % PAGES}", text="Run 0") for n in range(PAGES)}
    print("".join(f"{name:>15}" for name in COLUMNS))
    with (
        serve({"127.0.0.1": with_validators(site)}) as web,
        tempfile.TemporaryDirectory(prefix="crawltune-runs-") as folder,
        closing(LocalEngine()) as engine,
    ):
        files, seeds, seconds = open_files(folder), SeedList([web.url(path) for path in site]), []
        texts = {}
        for number in range(1, options.runs + 1):
            n = number % PAGES
            texts[f"Page {n}"] = f"Run {number}"
            site[f"/{n}"] = page(f"Page {n}", f"/{(n + 1) % PAGES}", text=f"Run {number}")
            start = time.perf_counter()
            with open_crawl(files, settings, engine, LineObserver(lambda _: None), seeds=seeds) as crawl:
                crawl.run_to_end(
                    resolve(files, Given(settings.given, {"rounds": 1, "top_n": PAGES})), seeds, Asked(1.0)
                )
            seconds.append(time.perf_counter() - start)
            if number % options.every == 0:
                figures = (number, f"{statistics.median(seconds[-options.every :]):.2f}", *sizes(Path(folder)))
                print("".join(f"{each:>15}" for each in figures), flush=True)
        last = snapshot(files)
        stored = {each["title"]: each["text"] for each in records(last)}
        if any(verify(last).values()) or not all(stored[title].startswith(text) for title, text in texts.items()):
            sys.exit("The crawl is damaged, or lacks a page's last text.")


if __name__ == "__main__":
    main()
