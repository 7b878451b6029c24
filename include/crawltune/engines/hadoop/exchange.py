"""The files through which the driver and a job's tasks talk. They lie in a folder of the job's own, which others
may not enter.

    job.json             the job's name, params and conf, and the crawl's location
    maps.jsonl           a line for each map task, with its splits: Hadoop's input
    progress/ATTEMPT.N   an empty file, renamed as the attempt gets N units done, so that one listing shows them all
    attempts/TASK/N      an empty file for each attempt of an exclusive task: see takeover.py
    failures/ATTEMPT     why the attempt failed
    reports/INDEX        the report of a finished map attempt
    output/part-*        the report of each reducer that had records: Hadoop's output

A reducer cannot tell the end of its input from a JVM that died while feeding it. So its report goes through Hadoop's
output, which keeps only that of the attempt that succeeded.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import NamedTuple

from crawltune.engines.contract import Shuffle, Submission, TaskReport
from crawltune.model.values import Json
from crawltune.storage.fs import Files

GRANTS_LINK = "crawltune-grants"  # beside each task, if its stores need keys or certificates


def sorted_columns(shuffle: Shuffle) -> list[str]:
    """The columns that lead a line of the shuffle, and make up what Hadoop calls its key."""
    return list(dict.fromkeys([shuffle.key, *shuffle.order]))


def plain_id(hadoop_id: str) -> str:
    """task_17_0001_m_000002 as 17-0001-m-000002. An attempt's id is its task's, a dash and a number."""
    return hadoop_id.partition("_")[2].replace("_", "-")


def task_of(attempt: str) -> str:
    return attempt.rpartition("-")[0]


class Finished(NamedTuple):
    attempt: str
    units: int
    report: TaskReport

    def to_line(self) -> bytes:
        return json.dumps([self.attempt, self.units, asdict(self.report)]).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> Finished:
        attempt, units, report = json.loads(line)
        return cls(attempt, units, TaskReport(**report))


@dataclass(frozen=True)
class Exchange:
    files: Files
    folder: str

    @property
    def input(self) -> str:
        return f"{self.folder}/maps.jsonl"

    @property
    def output(self) -> str:
        return f"{self.folder}/output"

    def write_job(self, submission: Submission, inputs: list[list[Json]]) -> None:
        job: Json = {"job": submission.job.reference, "params": submission.params, "conf": submission.conf}
        job["location"] = submission.files.location
        with self.files.create(f"{self.folder}/job.json") as file:
            file.write(json.dumps(job).encode())
        with self.files.create(self.input) as file:
            for index, splits in enumerate(inputs):  # Hadoop does not number its maps in this order
                file.write(json.dumps({"index": index, "splits": splits}).encode() + b"\n")

    def read_job(self) -> Json:
        job: Json = json.loads(self.files.read(f"{self.folder}/job.json"))
        return job

    def write_progress(self, attempt: str, before: int, units: int) -> None:
        stem = f"{self.folder}/progress/{attempt}"
        if before:
            self.files.rename(f"{stem}.{before}", f"{stem}.{units}")
        else:
            with self.files.create(f"{stem}.{units}"):
                pass

    def read_progress(self) -> int:
        """The units done, counting each task's furthest attempt."""
        furthest: dict[str, int] = {}
        for name in self.files.names(f"{self.folder}/progress"):
            attempt, _, units = name.partition(".")
            furthest[task_of(attempt)] = max(int(units), furthest.get(task_of(attempt), 0))
        return sum(furthest.values())

    def write_failure(self, attempt: str, message: str) -> None:
        self.files.publish(f"{self.folder}/failures/{attempt}", message.encode(errors="replace"), replace=True)

    def read_failure(self, task: str) -> str:
        """The last failure of that task, or of any if none is named. Empty if no attempt lived to tell."""
        names = self.files.names(f"{self.folder}/failures")
        attempts = [name for name in names if not name.startswith(".") and task in ("", task_of(name))]
        if not attempts:
            return ""
        last = max(attempts, key=lambda name: int(name.rpartition("-")[2]))
        return self.files.read(f"{self.folder}/failures/{last}").decode()

    def write_map_report(self, finished: Finished) -> None:
        self.files.publish(f"{self.folder}/reports/{finished.report.index}", finished.to_line(), replace=True)

    def read_reports(self, maps: int, reduces: bool) -> list[Finished]:
        paths = [f"{self.folder}/reports/{index}" for index in range(maps)]
        if reduces:
            parts = [entry for entry in self.files.list(self.output) if entry.name.startswith("part-")]
            paths += [f"{self.output}/{entry.name}" for entry in parts if entry.size]
        return [Finished.from_line(self.files.read(path)) for path in paths]
