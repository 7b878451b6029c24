"""What a round costs beside waiting for its hosts, by the crawl's latest profiles."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from crawltune.engines.contract import LOADING
from crawltune.model.profile import Pace, Profile

RECENT = 4  # rounds


def _computing(profile: Profile) -> float:
    own = sum(max(0.0, task["cpu_seconds"] - task["timers"].get(LOADING, 0.0)) for task in profile["tasks"])
    return own + (ahead["cpu_seconds"] if (ahead := profile["details"].get("ahead")) else 0.0)


def pace_of(profiles: Sequence[Profile], since: float, now: float, cores: int) -> Pace | None:
    """For a run that began `since` then. The gaps between its fetches hold all that Airflow or Hadoop adds."""
    own = [each for each in profiles if each["started"] >= since]
    fetches = [each for each in own if each["job"] == "Fetch"][-RECENT:]
    if not fetches:
        return None
    starts = [*(each["started"] for each in fetches), now]
    gaps = [after - start - each["seconds"] for each, (start, after) in zip(fetches, pairwise(starts), strict=True)]
    rounds = {each["round"] for each in fetches if each["tasks"]}
    work = sum(_computing(each) for each in own if each["job"] in ("Fetch", "Parse") and each["round"] in rounds)
    urls = sum(each["details"]["workload"]["records"] for each in fetches if each["tasks"])
    return Pace(max(0.0, min(gaps)), work / max(1.0, urls) / cores)
