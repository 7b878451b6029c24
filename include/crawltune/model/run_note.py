"""The record of one run, from its first step to its last. Whatever tells how a run stands reads this."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from crawltune.model.run import Outage, Problem


class RunState(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    SKIPPED = "skipped"  # it checked nothing, because its hosts had asked not to be called
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class Phase(StrEnum):
    INPUT = "input"
    TURN = "turn"
    ROUNDS = "rounds"
    INDEX = "index"
    SYNC = "sync"
    PUBLISH = "publish"


class AirflowTask(NamedTuple):
    dag_id: str
    run_id: str
    task_id: str


class RunNote(Struct):
    number: int  # 0 until the crawl's manifest knows of the run
    key: str = ""  # names the command or the Airflow run that keeps this record
    dag_id: str | None = None
    run_id: str | None = None
    state: RunState | None = None  # None for a run of single stages, or of a release that kept no state
    phase: Phase = Phase.ROUNDS
    started: float = 0.0
    closed: float | None = None
    error: str | None = None  # what stopped it
    failed_task: AirflowTask | None = None
    rejected_seeds: int = 0
    rejects: list[str] = []  # the first of those, with their reasons
    ended: float | None = None  # its rounds did. The fields below are set then
    failure: str | None = None  # why what they brought counts as a failure
    pages: int = 0  # that the crawl held
    checked: int | None = None  # URLs that gave an answer which counts
    not_due: int = 0
    changes: dict[str, int] = {}
    outages: list[Outage] = []  # the first of those that are not confirmed
    skipped: dict[str, float] = {}  # hosts that asked not to be called, and until when
    shells: Problem | None = None
    interval_file: str | None = None  # in which a scheduled run recorded its changes

    @property
    def reason(self) -> str | None:
        """Why it has failed."""
        if self.failure and self.error and self.failure not in self.error:
            return f"{self.failure} {self.error}"
        return self.error or self.failure

    @property
    def time(self) -> float:
        return self.closed or self.ended or self.started

    @property
    def has_checked_nothing(self) -> bool:
        if self.checked is None:  # earlier releases did not count
            return (self.failure or "").startswith("Every request")
        return not (self.checked or any(self.changes.values()))
