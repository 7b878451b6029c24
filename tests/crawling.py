"""Two ways to drive a crawl: in this process, on workers that tests share, and through the installed command."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb

from crawltune.crawl import Request, open_crawl
from crawltune.files import open_files
from crawltune.jobs.seedlist import SeedList
from crawltune.report.export import records
from crawltune.report.progress import LineObserver
from crawltune.report.summary import summarize
from crawltune.settings import load_settings
from crawltune.store.folder import require
from crawltune.tuning.history import read_history

COMMAND = str(Path(sys.executable).with_name("crawltune"))
QUICK = {"fetcher.server.delay": 0, "fetcher.retry.delay": 0.02, "storage.buckets": 4}
NO_DELAY = ("-D", "fetcher.server.delay=0")


class Folder:
    def __init__(self, location, engine):
        self.location, self.files, self.engine, self.said = str(location), open_files(str(location)), engine, []

    @contextmanager
    def open(self, seeds=None, settings=None, **options):
        values = load_settings(None, QUICK | (settings or {}))
        with open_crawl(
            self.files, values, self.engine, LineObserver(self.said.append), seeds=seeds, **options
        ) as crawl:
            yield crawl

    def crawl(self, *seeds, depth=None, top_n=50_000, add_days=0, settings=None, tune="off"):
        with self.open(SeedList(seeds), settings, tune=tune) as crawl:
            crawl.run_to_end(Request(depth, top_n, add_days), SeedList(seeds))
        return self.pages()

    @property
    def manifest(self):
        return require(self.files)

    def history(self):
        return read_history(self.files, self.manifest.id, load_settings())

    def summary(self):
        return summarize(self.files, self.manifest)

    def pages(self):
        """By path for the usual test host, and by URL for others."""
        found = list(records(self.files, self.manifest))
        pages = {short(page["url"]): page for page in found}
        assert len(pages) == len(found)
        return pages

    def table(self, name):
        paths = [self.files.local_path(path) for path in self.manifest.paths(name)]
        return duckdb.read_parquet(paths).to_arrow_table().to_pylist() if paths else []


def short(url):
    return "/" + url.split("/", 3)[3] if url.split("/")[2].startswith("127.0.0.1:") else url


def run(*arguments, expect=0, **options):
    result = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert result.returncode == expect, result.stderr
    assert expect == 1 or "Traceback" not in result.stderr
    return result


def json_lines(*arguments):
    return [json.loads(line) for line in run(*arguments).stdout.splitlines()]


def comparable(pages):
    """What must not depend on how a crawl was run."""
    return {page["url"]: (page["status"], page["title"], page["text"], page["score"]) for page in pages}


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value
