"""Probe: a tiny job with a shuffle, which does on a worker what a crawl's tasks will."""

from __future__ import annotations

import platform
from collections.abc import Iterator

import msgspec
import pyarrow as pa
from msgspec import Struct

from crawltune import plugins
from crawltune.config import Settings
from crawltune.engines.contract import Engine, Job, Shuffle, Submission, Task, Watcher
from crawltune.errors import CrawlError
from crawltune.fetch.auth.access import Access
from crawltune.fetch.browser.installed import find_browser
from crawltune.model.values import Conf, Value
from crawltune.storage.archive.warc import software
from crawltune.storage.fs import Files

_ROW = pa.schema([("key", pa.int32())])


class _Params(Struct):
    folder: str
    given: dict[str, Value]


class _Split(Struct):
    pass


class Worker(Struct):
    machine: str
    python: str
    software: str
    fault: str | None  # in what the settings name


def _fault(settings: Settings) -> str | None:
    try:
        Access(settings.access.auth_file)
        plugins.check(settings, in_tasks=True, in_driver=False)
        if settings.rendering.is_on:
            find_browser(settings)
    except CrawlError as error:
        return str(error)
    return None


def _look(task: Task[_Params, Worker], _: list[_Split]) -> Iterator[pa.Table]:
    import crawltune.fetch.http.client  # noqa: F401 - its libraries must load

    task.files.publish(f"{task.params.folder}/{task.attempt}", b"from a worker")
    task.outputs.append(
        Worker(platform.node(), platform.python_version(), software(), _fault(Settings(task.params.given)))
    )
    yield pa.table({"key": [0]}, _ROW)


def _count(task: Task[_Params, Worker], _: int, rows: Iterator[pa.Table]) -> None:
    task.counters["shuffled"] += sum(map(len, rows))


PROBE = Job("Probe", _look, Shuffle(_ROW, "key", (), _count))


def probe(engine: Engine, files: Files, folder: str, settings: Settings, conf: Conf, watcher: Watcher) -> Worker:
    params = msgspec.to_builtins(_Params(folder, settings.for_tasks()))
    result = engine.run(Submission(PROBE, files, [{}], params, conf, f"{folder}/work"), watcher)
    if result.counters["shuffled"] != 1:
        raise CrawlError("The job ended well, but its record did not reach the reducer.")
    return PROBE.read_outputs(result.outputs)[0]
