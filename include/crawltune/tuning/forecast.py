"""Guesses a job's next input from its last one."""

from __future__ import annotations

from collections.abc import Sequence

from crawltune.config.table import QUOTA_SECONDS
from crawltune.model.profile import Profile, Workload

ROUND_JOBS = ("GenerateA", "GenerateB", "Fetch", "Parse", "UpdateDB")
TYPICAL_BYTES, TYPICAL_LINKS = 10_000, 50  # of a stored page


def last(profiles: Sequence[Profile], job: str) -> Profile | None:
    return next((each for each in reversed(profiles) if each["job"] == job and each["tasks"]), None)


def round_workloads(profiles: Sequence[Profile], urls: float, due: float, table: float) -> dict[str, Workload]:
    """Each job's workload in a round of `urls` out of `due`, on a table of `table` rows. Empty before any round."""
    latest = {job: found for job in ROUND_JOBS if (found := last(profiles, job))}
    if len(latest) < len(ROUND_JOBS):
        return {}
    workloads = {}
    for job, profile in latest.items():
        workload = workloads[job] = profile["details"]["workload"].copy()
        growth = (table if job == "GenerateA" else urls) / max(1, workload["records"])
        workload["records"] *= growth
        workload["bytes"] *= growth
        if "emitted" in workload:
            workload["emitted"] *= growth
        if "table_records" in workload:
            workload["table_records"] = table
    workloads["GenerateA"]["kept"] = max(urls, workloads["GenerateA"].get("kept", due))
    workloads["Parse"]["splits"] = max(workloads["Parse"]["splits"], int(workloads["Parse"]["bytes"]) >> 16)
    fetch = latest["Fetch"]
    # Under quotas only generate knows what plain score order would have taken; otherwise the fetch knows hosts better.
    hosts = fetch["details"]["workload"]["hosts"] if fetch["conf"].get(QUOTA_SECONDS) else fetch["details"]["shape"]
    workloads["Fetch"] |= {"hosts": [[*group[:5], False] for group in hosts], "exact": False, "due": due}
    return workloads


def first_workloads(urls: float, table: float, buckets: int) -> dict[str, Workload]:
    """A guess for a crawl that has only been injected. Nothing is known of its hosts, so Fetch is left out."""
    pages = Workload(records=urls, bytes=urls * TYPICAL_BYTES, splits=max(2, int(urls * TYPICAL_BYTES) >> 16))
    return {
        "GenerateA": {"records": table, "bytes": 0, "splits": buckets},
        "GenerateB": {"records": urls, "bytes": 0, "splits": 1},
        "Parse": pages,
        "UpdateDB": pages | {"emitted": urls * TYPICAL_LINKS, "keys": buckets, "table_records": table},
    }


def closing_workloads(
    profiles: Sequence[Profile], rounds: dict[str, Workload], buckets: int, live: float
) -> dict[str, Workload]:
    """The jobs that end a run, and the injects that begin the next."""
    inverted = max((each["round"] for each in profiles if each["job"] == "LinkDBA"), default=0)
    updates = [p["details"]["workload"] for p in profiles if p["job"] == "UpdateDB" and p["round"] > inverted][-50:]
    links = sum(each.get("emitted", 0) for each in updates)
    total = Workload(
        records=sum(each["records"] for each in updates),
        bytes=sum(each["bytes"] for each in updates),
        splits=sum(each["splits"] for each in updates),
    )
    keys = rounds["UpdateDB"].get("keys", buckets)
    table = Workload(records=rounds["GenerateA"]["records"], bytes=0, splits=keys)
    workloads: dict[str, Workload] = {
        "DedupA": table | {"keys": max(1, buckets // 4), "emitted": live},
        "DedupB": table,
        "LinkDBA": total | {"emitted": links, "keys": keys},
        "LinkDBB": {"records": links, "bytes": 0, "splits": keys},
    }
    return workloads | {
        job: found["details"]["workload"] for job in ("InjectA", "InjectB") if (found := last(profiles, job))
    }
