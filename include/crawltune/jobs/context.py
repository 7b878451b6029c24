"""What a stage is given on the driver's side, and the one way by which it submits a job."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import Protocol

from crawltune.engines.contract import Conf, Engine, Job, JobResult, Json, Submission, Task, Watcher
from crawltune.errors import CrawlError
from crawltune.settings import Settings
from crawltune.settings.table import HADOOP_PREFIXES
from crawltune.store.folder import Writer
from crawltune.urls.rules import UrlRules

JOB_TYPES = ("InjectA", "InjectB", "GenerateA", "GenerateB", "Fetch", "Parse", "UpdateDB", "LinkDBA", "LinkDBB")


class Observer(Watcher, Protocol):
    def begin(self, job: str, round_number: int, total: int | None) -> None:
        """A job starts. `total` is the number of units that it will advance by, if known."""


@dataclass
class Context:
    writer: Writer
    engine: Engine
    settings: Settings
    rules: UrlRules
    observer: Observer
    record: Callable[[int, str, Conf, float, JobResult], None]  # told round, job, conf, seconds and result
    job_conf: dict[str, Conf] = field(default_factory=dict)  # by job type, as `tune` chose it

    def conf(self, job: str) -> Conf:
        """The engine's stock conf, then the tuner's choice, then what the user set, which always wins."""
        stock, given = self.engine.stock_conf(job), dict(self.settings.given)
        chosen = {name: value for name, value in given.items() if name.startswith(HADOOP_PREFIXES)}
        chosen = {name: value for name, value in chosen.items() if value != 0 or name not in stock}
        if job == "Fetch":
            stock = {**stock, "fetcher.threads.fetch": self.settings["fetcher.threads.fetch"]}
            chosen |= {name: given[name] for name in ["fetcher.threads.fetch"] if name in given}
        return {**stock, **self.job_conf.get(job, {}), **chosen}

    @contextmanager
    def work_folder(self) -> Iterator[str]:
        """For files that no commit will name."""
        folder = f"work/{uuid.uuid4().hex[:12]}"
        try:
            yield folder
        finally:
            with suppress(OSError, CrawlError):  # the end of a run sweeps up what stays
                self.writer.files.delete(folder)

    def submit(
        self, job: Job, round_number: int, splits: list[Json], params: Json, total: int | None = None
    ) -> JobResult:
        manifest, conf = self.writer.manifest, self.conf(job.name)
        common = {
            "settings": self.settings.for_tasks(),
            "rules": asdict(self.rules),
            "buckets": manifest.buckets,
            "round": round_number,
            "run": manifest.run.number if manifest.run else 0,
        }
        self.observer.begin(job.name, round_number, total)
        start = time.perf_counter()
        with self.work_folder() as work:
            submission = Submission(job, self.writer.files, splits, common | params, conf, work)
            result = self.engine.run(submission, self.observer)
        self.record(round_number, job.name, conf, time.perf_counter() - start, result)
        return result


def settings_of(task: Task) -> Settings:
    return Settings(task.params["settings"])


def rules_of(task: Task) -> UrlRules:
    return UrlRules(**task.params["rules"])
