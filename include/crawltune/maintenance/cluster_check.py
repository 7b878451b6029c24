"""`check cluster`: tries what a crawl will need, a step at a time."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from crawltune.config import Settings
from crawltune.config.table import HADOOP_PREFIXES
from crawltune.engines import start
from crawltune.engines.contract import Engine
from crawltune.errors import CrawlError, describe
from crawltune.maintenance.cluster_job import Worker, probe
from crawltune.report.progress import LineObserver
from crawltune.storage.archive.warc import software
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.readers import READERS
from crawltune.storage.fs import Files


class Step(NamedTuple):
    name: str
    state: str  # ok, failed or not tried
    words: str


class _Check:
    """Each step raises an error that names the cause, or returns what it has found."""

    def __init__(
        self, files: Files, settings: Settings, engine_name: str, say: Callable[[str], None], stack: ExitStack
    ) -> None:
        self._say = say
        self._files = files
        self._settings = settings
        self._engine_name = engine_name
        self._stack = stack
        self._folder = f"{READERS}/check-{uuid.uuid4().hex}"  # where a new crawl does not mind what a kill leaves
        self._engine: Engine | None = None
        self._worker: Worker | None = None

    def _clean_up(self) -> None:
        with suppress(OSError, CrawlError):
            self._files.delete(self._folder)

    def _expect(self, name: str, data: bytes) -> None:
        if self._files.read(f"{self._folder}/{name}") != data:
            raise CrawlError(f"{self._files.location} gives back other bytes than were written. Choose another --dir.")

    def storage(self) -> str:
        is_new = folder.latest(self._files) is None
        self._stack.callback(self._clean_up)
        with self._files.create(f"{self._folder}/draft") as file:
            file.write(b"whole")
        self._files.rename(f"{self._folder}/draft", f"{self._folder}/file")
        self._expect("file", b"whole")
        return f"{self._files.location} {'is free for a new crawl' if is_new else 'holds a crawl'}, and can be written"

    def commit(self) -> str:
        self._files.publish(f"{self._folder}/commit", b"first")
        with suppress(FileExistsError):
            self._files.publish(f"{self._folder}/commit", b"second")
            raise CrawlError(f"{self._files.location} let a second writer commit too. Choose another --dir.")
        self._expect("commit", b"first")
        self._files.publish(f"{self._folder}/commit", b"renewed", replace=True)
        self._expect("commit", b"renewed")
        return "a second writer is refused, and a lease can be renewed"

    def journal(self) -> str:
        with closing(self._files.append(f"{self._folder}/journal")) as appender:
            appender.write(b"an attempt")
            appender.sync()
            self._expect("journal", b"an attempt")
        return "a fetch can record its attempts as it goes"

    def engine(self) -> str:
        engine = self._stack.enter_context(closing(start.start_engine(self._engine_name, self._settings)))
        engine.check(self._files)
        self._engine = engine
        resources = engine.resources()
        if engine.name == "local":
            return f"local, with {resources.cores} workers"
        if not resources.memory_mb:
            raise CrawlError("YARN has no running NodeManager. Start one.")
        return f"hadoop; nodes: {resources.nodes}, cores: {resources.cores}, memory: {resources.memory_mb:,} MB"

    def job(self) -> str:
        assert self._engine
        own = {
            name: value for name, value in self._settings.given.items() if name.startswith(HADOOP_PREFIXES) and value
        }
        conf = self._engine.stock_conf("Probe") | own
        watcher = LineObserver(self._say)
        self._worker = probe(self._engine, self._files, self._folder, self._settings, conf, watcher)
        queue = f"the queue {self._settings.hadoop.queue}" if self._settings.hadoop.queue else "the default queue"
        return (
            f"a map and a reduce ran{'' if self._engine.name == 'local' else f' in {queue}'}, and wrote to the folder"
        )

    def worker(self) -> str:
        assert self._worker
        machine, python, theirs, fault = (getattr(self._worker, name) for name in Worker.__struct_fields__)
        if theirs != software():
            raise CrawlError(f"{machine} has {theirs}, and this is {software()}. Set hadoop.python.archive anew.")
        if fault:
            raise CrawlError(f"On {machine}: {fault}")
        return f"{machine} has Python {python} with {theirs}, and all that the settings name"


def check_cluster(files: Files, settings: Settings, engine: str, say: Callable[[str], None]) -> Iterator[Step]:
    with ExitStack() as stack:
        check = _Check(files, settings, engine, say, stack)
        passed = set[str]()
        for step, needs in (
            (check.storage, []),
            (check.commit, ["storage"]),
            (check.journal, ["storage"]),
            (check.engine, []),
            (check.job, ["commit", "engine"]),
            (check.worker, ["job"]),
        ):
            name = step.__name__
            if missing := [each for each in needs if each not in passed]:
                yield Step(name, "not tried", f"it needs: {', '.join(missing)}")
                continue
            try:
                yield Step(name, "ok", step())
                passed.add(name)
            except (CrawlError, OSError) as error:
                yield Step(
                    name, "failed", f"{describe(error)}. Check --dir." if isinstance(error, OSError) else str(error)
                )
