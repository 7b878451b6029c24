"""The two kinds of record that tuning keeps: a job's profile, and a decision."""

from __future__ import annotations

import time
import uuid
from typing import Any

from crawltune.engines.contract import Conf, JobResult, Json

Profile = dict[str, Any]
Decision = dict[str, Any]

RUN_ENDED = "The run ended."  # the note of a run's last review


def _record(round_number: int, job: str, engine: str) -> Json:
    return {"id": uuid.uuid4().hex, "round": round_number, "job": job, "engine": engine, "started": time.time()}


def make_profile(round_number: int, job: str, engine: str, conf: Conf, workload: Json) -> Profile:
    """Of a job that is about to run."""
    unknown: Json = {"seconds": None, "predicted_seconds": None, "counters": {}, "tasks": []}
    return _record(round_number, job, engine) | unknown | {"conf": conf, "details": {"workload": workload}}


def completed(profile: Profile, seconds: float, result: JobResult, *, in_full: bool) -> Profile:
    """Without `in_full` it has totals only, and the what-if model does not learn from it."""
    tasks = [{name: value for name, value in vars(task).items() if name != "outputs"} for task in result.tasks]
    details = result.details if in_full else {k: v for k, v in result.details.items() if k != "tasks"}
    measured = {"seconds": seconds, "counters": dict(result.counters), "tasks": tasks if in_full else []}
    return profile | measured | {"details": profile["details"] | details}


def make_decision(round_number: int, job: str, engine: str, action: str, details: Json) -> Decision:
    """`action` is change, rollback or fallback; or review, which notes a round's tuning time and has no job."""
    return _record(round_number, job, engine) | {"action": action, "details": details}
