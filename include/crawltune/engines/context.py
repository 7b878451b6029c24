"""What a stage is given on the driver's side, and the one way by which it submits a job."""

from __future__ import annotations

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any, Generic, Protocol, Unpack

import msgspec

from crawltune.config import Settings
from crawltune.config.table import FETCH_THREADS, HADOOP_PREFIXES, QUOTA_SECONDS
from crawltune.engines.contract import (
    COMBINE,
    WARNED,
    AnyJob,
    Engine,
    Job,
    JobResult,
    S,
    Submission,
    T,
    TaskReport,
    Watcher,
)
from crawltune.engines.params import P, Params, Setup
from crawltune.errors import CrawlError, JobError, is_out_of_space
from crawltune.model.profile import Pace, Profile, Workload
from crawltune.model.run import Run
from crawltune.model.values import Conf, Json
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.fs.base import WORK
from crawltune.support.words import counted, printable
from crawltune.urls.rules import UrlRules

# fmt: off
JOB_TYPES = (
    "InjectA", "InjectB", "GenerateA", "GenerateB", "Fetch", "Parse", "UpdateDB", "LinkDBA", "LinkDBB",
    "DedupA", "DedupB",
)
# fmt: on

_MAP_MEMORY = "mapreduce.map.memory.mb"
_BESIDE_TABS_MB = 1024


class Observer(Watcher, Protocol):
    def begin(self, job: str, round_number: int, total: int | None) -> None:
        """A job starts. `total` is the number of units that it will advance by, if known."""


class Advisor(Protocol):
    """The tuner, as a stage sees it."""

    chosen: dict[str, Conf]  # by job type

    def predict(self, round_number: int, job: str, workload: Workload, conf: Conf) -> Profile: ...
    def record(self, profile: Profile, seconds: float, result: JobResult) -> None: ...
    def pace(self, since: float) -> Pace | None: ...
    def earlier_values(self, job: str) -> Conf: ...

    def fall_back(self, round_number: int, job: str) -> None: ...


@dataclass
class Done(Generic[T]):
    outputs: list[T]
    counters: Counter[str]


@dataclass(frozen=True)
class Side:
    """A job without a shuffle, for an engine that has spare workers while another job runs."""

    job: AnyJob
    params: Params
    splits: Sequence[Any]
    keep: Callable[[list[TaskReport]], None]  # is given those of its tasks that ended well


@dataclass
class Context:
    writer: Writer
    engine: Engine
    settings: Settings
    rules: UrlRules
    observer: Observer
    advisor: Advisor

    def conf(self, job: str, instead: Conf | None = None) -> Conf:
        """The engine's stock conf, then the tuner's choice, then what the user set, which always wins."""
        stock = self.engine.stock_conf(job)
        given = self.settings.given
        own = {name: self.settings[name] for name in (FETCH_THREADS, QUOTA_SECONDS)} if job == "Fetch" else {}
        fixed = {
            name: value
            for name, value in given.items()
            if name in own or name == COMBINE or (name.startswith(HADOOP_PREFIXES) and (value or name not in stock))
        }
        chosen = {**stock, **own, **self.advisor.chosen.get(job, {}), **(instead or {})}
        if job == "Fetch" and self.engine.name == "hadoop" and (rendering := self.settings.rendering).is_on:
            # YARN kills a container whose processes take more than it was given, and the browser is among them.
            needed = _BESIDE_TABS_MB + rendering.tabs * rendering.memory
            chosen[_MAP_MEMORY] = max(needed, int(chosen.get(_MAP_MEMORY, 0)))
        return chosen | fixed

    @contextmanager
    def work_folder(self) -> Iterator[str]:
        """For files that no commit will name."""
        folder = f"{WORK}/{uuid.uuid4().hex[:12]}"
        try:
            yield folder
        finally:
            with suppress(OSError, CrawlError):  # the end of a run sweeps up what stays
                self.writer.files.delete(folder)

    def setup(self, round_number: int) -> Setup:
        manifest = self.writer.manifest
        run = manifest.run or Run(0, "", time.time(), finished=True)
        given = self.settings.for_tasks()
        return Setup(given, self.rules, manifest.tables, manifest.buckets, round_number, run)

    def table_workload(self) -> Workload:
        """An update most likely touches the buckets that are in use."""
        pages = self.writer.snapshot.pages
        return {"keys": pages.part_count or pages.bucket_count, "table_records": pages.rows}

    def warn_of(self, result: JobResult) -> None:
        for warning in _take_warnings(result):
            self.observer.say(warning)

    def _submission(self, side: Side) -> Submission:
        params, splits = msgspec.to_builtins([side.params, list(side.splits)])
        return Submission(side.job, self.writer.files, splits, params, self.engine.stock_conf(side.job.name), "")

    def submit(
        self,
        job: Job[P, S, T],
        params: P,
        splits: Sequence[S],
        /,
        *,
        progress: bool = False,
        burdens: Mapping[int, float] | None = None,
        beside: Side | None = None,
        **known: Unpack[Workload],
    ) -> Done[T]:
        """`known` adds to the workload what the splits do not tell. With `progress`, tasks count their records."""
        round_number = params.setup.round
        plain_params, plain_splits = msgspec.to_builtins([params, list(splits)])
        rows, size = (sum(split.get(key, 0) for split in plain_splits) for key in ("rows", "bytes"))
        workload: Workload = {"records": rows, "bytes": size, "splits": len(splits), **known}
        side = self._submission(beside) if beside else None
        earlier: Conf = {}
        while True:
            conf = self.conf(job.name, earlier)
            profile = self.advisor.predict(round_number, job.name, workload, conf)
            self.observer.begin(job.name, round_number, int(workload["records"]) if progress else None)
            start = time.perf_counter()
            try:
                with self.work_folder() as work:
                    submission = Submission(
                        job, self.writer.files, plain_splits, plain_params, conf, work, burdens or {}, side
                    )
                    result = self.engine.run(submission, self.observer)
            except JobError as error:
                if earlier or is_out_of_space(error) or not (earlier := self.advisor.earlier_values(job.name)):
                    raise
                self.observer.say(f"Warning: {error}\nTrying {job.name} again on its last good conf.")
                continue
            self.warn_of(result)
            result.details |= {"resources": asdict(self.engine.resources()), **_findings(result)}
            if beside:
                beside.keep(result.beside)
            self.advisor.record(profile, time.perf_counter() - start, result)
            if earlier:  # only now is the tuned value known to be at fault
                self.advisor.fall_back(round_number, job.name)
            return Done(job.read_outputs(result.outputs), result.counters)


def _take_warnings(result: JobResult) -> list[str]:
    """They are no part of the job's profile."""
    examples: dict[str, str] = {}
    counts = Counter[str]()
    for task in result.tasks:
        for matter, example in task.findings.pop(WARNED, ()):
            examples.setdefault(matter, example)
            counts[matter] += task.counters.pop(WARNED + matter)
    return [
        printable(f"Warning: {each} on {counted(counts[each], 'URL')}, such as {examples[each]}") for each in counts
    ]


def _findings(result: JobResult) -> Json:
    """Lists are joined, and numbers added."""
    found: Json = {}
    for task in result.tasks:
        for name, value in task.findings.items():
            found[name] = found[name] + value if name in found else value
    return found
