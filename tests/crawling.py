"""Ways to drive a crawl. All but `launch` run in this process, on workers that the tests share."""

import io
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import duckdb

from crawltune.cli.main import run_command
from crawltune.config import load_settings
from crawltune.config.resolver import OPTIONS, Asked, Given, resolve
from crawltune.config.stored import StoredConfig, read_stored
from crawltune.crawl import open_crawl
from crawltune.deliver.export.pages import records
from crawltune.engines import start
from crawltune.engines.local import LocalEngine
from crawltune.report.progress import LineObserver
from crawltune.report.summary import summary
from crawltune.seeds.seedlist import SeedList
from crawltune.stages.finish import run_result
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.folder import require
from crawltune.storage.fs import open_files
from crawltune.tuning.history import read_history

COMMAND = str(Path(sys.executable).with_name("crawltune"))
QUICK = {"fetcher.server.delay": 0, "fetcher.retry.delay": 0.02, "storage.buckets": 4}
NO_DELAY = ("-D", "fetcher.server.delay=0")


class _SharedEngine(LocalEngine):
    def close(self):
        """Its workers end with this process."""


@cache
def shared_engine():
    return _SharedEngine(2)


class Folder:
    def __init__(self, location):
        self.location = str(location)
        self.files = open_files(self.location)
        self.engine = shared_engine()
        self.said = []

    @contextmanager
    def open(self, seeds=None, settings=None, **options):
        values = load_settings(None, QUICK | (settings or {}))
        with open_crawl(
            self.files, values, self.engine, LineObserver(self.said.append), seeds=seeds, **options
        ) as crawl:
            yield crawl

    def crawl(self, *seeds, add_days=0, settings=None, tune="off", **options):
        """With just these settings and options: it unsets all others."""
        values = load_settings(None, QUICK | (settings or {})).given
        options = {name: value for name, value in options.items() if value} | {"tune": tune}
        stored = read_stored(self.files) or StoredConfig()
        unset = {*stored.names, *stored.secrets, *OPTIONS} - {*values, *options}
        config = resolve(self.files, Given(values, options, sorted(unset)))
        with self.open(SeedList(seeds), settings, tune=tune) as crawl:
            crawl.run_to_end(config, SeedList(seeds), Asked(add_days))
        return self.pages()

    def config(self, settings=None):
        return resolve(self.files, Given(load_settings(None, QUICK | (settings or {})).given))

    @property
    def manifest(self):
        return require(self.files)

    def history(self):
        return read_history(self.files, self.manifest.id, load_settings())

    @property
    def snapshot(self):
        return folder.snapshot(self.files)

    def result(self):
        return run_result(self.snapshot)

    def summary(self):
        return summary(self.result())

    def pages(self):
        """By path for the usual test host, and by URL for others."""
        found = list(records(self.snapshot))
        pages = {short(page["url"]): page for page in found}
        assert len(pages) == len(found)
        return pages

    def table(self, name):
        """As the documented queries read it."""
        if not getattr(self.manifest.tables, name):
            return []
        if name != "host":
            return documented_view(self.files.local_path(""), name)
        paths = [self.files.local_path(file.path) for file in getattr(self.manifest.tables, name)]
        return duckdb.read_parquet(paths).to_arrow_table().to_pylist()


def documented_view(location, name):
    text = (Path(__file__).parents[1] / "docs" / "storage.md").read_text()
    statements = ";".join(re.findall(r"```sql\n(.*?)```", text, re.DOTALL)).split(";")
    with duckdb.connect(config={"threads": 1}) as database, chdir(location):
        database.execute(
            ";".join(
                each for each in statements if re.match(rf"\s*(SET VARIABLE (?!texts)|CREATE .* VIEW {name})", each)
            )
        )
        return database.table(name).to_arrow_table().to_pylist()


def short(url):
    return "/" + url.split("/", 3)[3] if url.split("/")[2].startswith("127.0.0.1:") else url


def _checked(result, expect):
    assert result.returncode == expect, result.stderr
    assert "Traceback" not in result.stderr
    return result


def launch(*arguments, expect=0, **options):
    """The installed command, in a process of its own. That takes seconds, so most tests use `run`."""
    return _checked(subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options), expect)


def run(*arguments, expect=0):
    def start_engine(name, *others, real=start.start_engine, **_):
        return shared_engine() if name == "local" else real(name, *others)

    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with (
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
        mock.patch.object(start, "start_engine", start_engine),
    ):
        status = run_command(list(map(str, arguments)))
    output = (stream.buffer.getvalue().decode() for stream in streams)
    return _checked(subprocess.CompletedProcess(arguments, status, *output), expect)


def json_lines(*arguments):
    return [json.loads(line) for line in run(*arguments).stdout.splitlines()]


def comparable(pages):
    """What must not depend on how a crawl was run."""
    return {page["url"]: (page["status"], page["title"], page["text"], page["score"]) for page in pages}


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def heed_interrupts():
    """For `preexec_fn`: a shell starts background jobs with SIGINT ignored, and children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_until(condition, seconds=60, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value
