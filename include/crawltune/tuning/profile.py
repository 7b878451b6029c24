"""Job profiles. They wait in the crawl folder until the metadata store has taken them."""

from __future__ import annotations

import json
import time
import uuid
from dataclasses import asdict
from typing import Any

from crawltune.engines.contract import Conf, JobResult
from crawltune.files import Files

OUTBOX = "profiles"

Profile = dict[str, Any]


def make_profile(round_number: int, job: str, engine: str, conf: Conf, seconds: float, result: JobResult) -> Profile:
    return {
        "id": uuid.uuid4().hex,
        "round": round_number,
        "job": job,
        "engine": engine,
        "started": time.time() - seconds,
        "seconds": seconds,
        "predicted_seconds": None,
        "conf": conf,
        "counters": dict(result.counters),
        "tasks": [{k: v for k, v in asdict(task).items() if k != "outputs"} for task in result.tasks],
        "details": result.details,
    }


def post(files: Files, profile: Profile) -> None:
    files.publish(f"{OUTBOX}/{profile['id']}.json", json.dumps(profile).encode())


def waiting(files: Files) -> list[Profile]:
    profiles = []
    for name in files.names(OUTBOX):
        try:
            profiles.append(json.loads(files.read(f"{OUTBOX}/{name}")))
        except (FileNotFoundError, ValueError):
            continue  # just taken by the store, or still being written
    return profiles


def delivered(files: Files, profiles: list[Profile]) -> None:
    for profile in profiles:
        files.delete(f"{OUTBOX}/{profile['id']}.json")
