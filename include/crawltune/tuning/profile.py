"""Makes profiles and decisions."""

from __future__ import annotations

import time
import uuid
from typing import cast

from crawltune.engines.contract import JobResult
from crawltune.model.profile import (
    Ahead,
    Decision,
    DecisionDetails,
    Profile,
    ProfileDetails,
    Record,
    TaskProfile,
    Workload,
)
from crawltune.model.values import Conf

RUN_ENDED = "The run ended."  # the note of a run's last review


def _record(round_number: int, job: str, engine: str) -> Record:
    return Record(id=uuid.uuid4().hex, round=round_number, job=job, engine=engine, started=time.time())


def make_profile(round_number: int, job: str, engine: str, conf: Conf, workload: Workload) -> Profile:
    """Of a job that is about to run."""
    return {
        **_record(round_number, job, engine),
        "seconds": 0.0,
        "predicted_seconds": None,
        "counters": {},
        "tasks": [],
        "conf": conf,
        "details": {"workload": workload},
    }


def completed(profile: Profile, seconds: float, result: JobResult, *, in_full: bool) -> Profile:
    """Without `in_full` it has totals only, and the what-if model does not learn from it."""
    tasks = [
        cast(TaskProfile, {name: vars(task)[name] for name in TaskProfile.__annotations__}) for task in result.tasks
    ]
    details = cast(
        ProfileDetails, {name: value for name, value in result.details.items() if in_full or name != "tasks"}
    )
    if done := [task for task in result.beside if task.outputs]:
        records, size = (sum(task.counters[name] for task in done) for name in ("input_records", "parsed_bytes"))
        details["ahead"] = Ahead(records=records, bytes=size, cpu_seconds=sum(task.cpu_seconds for task in done))
    return {
        **profile,
        "seconds": seconds,
        "counters": dict(result.counters),
        "tasks": tasks if in_full else [],
        "details": profile["details"] | details,
    }


def make_decision(round_number: int, job: str, engine: str, action: str, details: DecisionDetails) -> Decision:
    return {**_record(round_number, job, engine), "action": action, "details": details}
