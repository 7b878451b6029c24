"""Keeps the input of a crawl's jobs on HDFS, so that just those jobs can run again, on any conf."""

import json
import shutil
import time
from contextlib import closing
from dataclasses import dataclass

from benchmarks.measure import BenchmarkError
from crawltune.engines.contract import JobResult, Submission, Watcher, find_job
from crawltune.engines.hadoop import HadoopEngine
from crawltune.model.values import Conf, Json
from crawltune.storage.fs import Files, open_files

JOBS = ("UpdateDB", "LinkDBA")  # LinkDBB has no shuffle
_UNREAD = ("warc", "work", "profiles")


class Silent:
    def advance(self, units: int) -> None: ...
    def say(self, message: str) -> None: ...
    def track(self, url: str) -> None: ...
    def begin(self, job: str, round_number: int, total: int | None) -> None: ...


@dataclass(frozen=True)
class Rerun:
    seconds: float
    result: JobResult

    @property
    def shuffled_mb(self) -> float:
        return float(self.result.details["counters"]["MAP_OUTPUT_BYTES"] / 1e6)


def _copy(source: Files, target: Files, folder: str = "") -> None:
    for entry in source.list(folder):
        path = f"{folder}/{entry.name}".lstrip("/")
        if not entry.is_folder:
            with source.open(path) as old, target.create(path) as new:
                shutil.copyfileobj(old, new)
        elif entry.name not in _UNREAD:
            _copy(source, target, path)


class Keeper(HadoopEngine):
    """Runs jobs as usual, and keeps the input that each of `JOBS` last had under `place`, if there is one."""

    def __init__(self, place: str | None) -> None:
        super().__init__()
        self._place = place
        self._submitted: dict[str, Submission] = {}

    def run(self, submission: Submission, watcher: Watcher) -> JobResult:
        self._submitted[submission.job.name] = submission
        return super().run(submission, watcher)

    def keep_files(self, files: Files) -> float:
        """Call it before each job of `JOBS`, since a commit deletes what a job replaced. Returns its seconds."""
        start = time.perf_counter()
        if self._place:
            _copy(files, open_files(self._place))
        return time.perf_counter() - start

    def keep_jobs(self) -> None:
        for name in JOBS if self._place else ():
            job = self._submitted[name]
            spec = {"job": job.job.reference, "splits": job.splits, "params": job.params, "conf": job.conf}
            open_files(self._place or "").publish(f"{name}.json", json.dumps(spec).encode(), replace=True)


class KeptJob:
    def __init__(self, place: str, name: str) -> None:
        self._files = open_files(place)
        try:
            self._spec: Json = json.loads(self._files.read(f"{name}.json"))
        except FileNotFoundError:
            raise BenchmarkError(f"{place} holds no {name} job. Run the `crawls` mode first.") from None
        self.tuned: Conf = self._spec["conf"]

    def run(self, conf: Conf) -> Rerun:
        """With `conf` over the engine's stock one. Nothing is committed, so each run has the same input."""
        job = find_job(self._spec["job"])
        with closing(HadoopEngine()) as engine:
            conf = engine.stock_conf(job.name) | conf
            submission = Submission(job, self._files, self._spec["splits"], self._spec["params"], conf, "work")
            start = time.perf_counter()
            result = engine.run(submission, Silent())
            self._files.delete("work")
            return Rerun(time.perf_counter() - start, result)
