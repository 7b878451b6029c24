"""What one more round would cost, by the crawl's latest profiles."""

from __future__ import annotations

from collections.abc import Sequence

from crawltune.model.profile import Pace, Profile

RECENT = 4  # rounds


def pace_of(profiles: Sequence[Profile], since: float, now: float, cores: int) -> Pace | None:
    """For a run that began `since` then. The gaps between its fetches hold all that Airflow or Hadoop adds."""
    fetches = [each for each in profiles if each["job"] == "Fetch" and each["started"] >= since][-RECENT:]
    ends = [*(each["started"] for each in fetches[1:]), now]
    gaps = [end - each["started"] - each["seconds"] for each, end in zip(fetches, ends, strict=False)]
    return Pace(max(0.0, min(gaps)), cores) if gaps else None
