"""What a stage is given on the driver's side, and the one way by which it submits a job."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from crawltune.engines.contract import COMBINE, Conf, Engine, Job, JobResult, Json, Submission, Task, Watcher
from crawltune.errors import CrawlError, JobError
from crawltune.settings import Settings
from crawltune.settings.table import FETCH_THREADS, HADOOP_PREFIXES, QUOTA_SECONDS
from crawltune.store.folder import Writer
from crawltune.urls.rules import UrlRules

JOB_TYPES = ("InjectA", "InjectB", "GenerateA", "GenerateB", "Fetch", "Parse", "UpdateDB", "LinkDBA", "LinkDBB")


class Observer(Watcher, Protocol):
    def begin(self, job: str, round_number: int, total: int | None) -> None:
        """A job starts. `total` is the number of units that it will advance by, if known."""


class Advisor(Protocol):
    """The tuner, as a stage sees it."""

    chosen: dict[str, Conf]  # by job type

    def predict(self, round_number: int, job: str, workload: Json, conf: Conf) -> Json: ...
    def record(self, profile: Json, seconds: float, result: JobResult) -> None: ...
    def fall_back(self, round_number: int, job: str) -> bool: ...


@dataclass
class Context:
    writer: Writer
    engine: Engine
    settings: Settings
    rules: UrlRules
    observer: Observer
    advisor: Advisor

    def conf(self, job: str) -> Conf:
        """The engine's stock conf, then the tuner's choice, then what the user set, which always wins."""
        stock, given = self.engine.stock_conf(job), self.settings.given
        own = {name: self.settings[name] for name in (FETCH_THREADS, QUOTA_SECONDS)} if job == "Fetch" else {}
        fixed = {
            name: value
            for name, value in given.items()
            if name in own or name == COMBINE or (name.startswith(HADOOP_PREFIXES) and (value or name not in stock))
        }
        return {**stock, **own, **self.advisor.chosen.get(job, {}), **fixed}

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
        self, job: Job, round_number: int, splits: list[Json], params: Json, /, *, progress: bool = False, **known: Any
    ) -> JobResult:
        """`known` adds to the workload what the splits do not tell. With `progress`, tasks count their records."""
        manifest, run = self.writer.manifest, self.writer.manifest.run
        common = {
            "settings": self.settings.for_tasks(),
            "rules": asdict(self.rules),
            "buckets": manifest.buckets,
            "round": round_number,
            "run": run.number if run else 0,
        }
        if run:
            common |= {"clock": run.clock, "refetch": run.refetch, "interval": run.interval}
        sums = {
            name: sum(split.get(key, 0) for split in splits) for name, key in (("records", "rows"), ("bytes", "bytes"))
        }
        workload = sums | {"splits": len(splits)} | known
        while True:
            conf = self.conf(job.name)
            profile = self.advisor.predict(round_number, job.name, workload, conf)
            self.observer.begin(job.name, round_number, workload["records"] if progress else None)
            start = time.perf_counter()
            try:
                with self.work_folder() as work:
                    submission = Submission(job, self.writer.files, splits, common | params, conf, work)
                    result = self.engine.run(submission, self.observer)
            except JobError as error:
                if not self.advisor.fall_back(round_number, job.name):
                    raise
                self.observer.say(f"Warning: {error}\nTrying {job.name} again on its last good conf.")
                continue
            result.details |= {"resources": asdict(self.engine.resources()), **_findings(result)}
            self.advisor.record(profile, time.perf_counter() - start, result)
            return result


def _findings(result: JobResult) -> Json:
    """What tasks reported for the profile, under "profile" in an output. Lists are joined, and numbers added."""
    found: Json = {}
    for output in result.outputs:
        for name, value in output.pop("profile", {}).items():
            found[name] = found[name] + value if name in found else value
    return found


def settings_of(task: Task) -> Settings:
    return Settings(task.params["settings"])


def rules_of(task: Task) -> UrlRules:
    return UrlRules(**task.params["rules"])
