"""When a change is worth making, and when one must be taken back."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from crawltune.model.profile import Decision, Profile, Workload
from crawltune.model.values import Conf

LEAST_NOISE, MOST_NOISE = 0.05, 0.2
LEAST_GAIN = 0.05  # seconds
SEARCH_SHARE = 0.03  # of the last round's time
SEARCH_SECONDS = (0.05, 10.0)
IMPORT_SECONDS = 0.9  # Optuna, and its storage at the end of the run
ROUNDS_AHEAD = 5  # over which a search may repay its cost, if the run lasts that long
BANNED_ROUNDS = 20
TINY_SECONDS = 0.1  # of a job


def noise(profiles: Sequence[Profile]) -> float:
    """The share by which recent predictions were off. One outlier in a few says little, so the lower median counts."""
    errors = [
        abs(p["predicted_seconds"] / p["seconds"] - 1) for p in profiles if p["predicted_seconds"] and p["round"] > 1
    ]
    return min(MOST_NOISE, max(LEAST_NOISE, statistics.median_low(errors or [0.0])))


def is_tiny_again(last: Profile, workload: Workload) -> bool:
    """Whether a job that took next to no time gets much the same input."""
    before = last["details"]["workload"]
    is_alike = workload["records"] <= 2 * before["records"] and workload["bytes"] <= 2 * before["bytes"]
    return last["seconds"] < TINY_SECONDS and is_alike


def is_worth_it(before: float, after: float, noise_share: float) -> bool:
    return before - after > max(LEAST_GAIN, noise_share * before)


def search_budget(round_seconds: float) -> float:
    return min(SEARCH_SECONDS[1], max(SEARCH_SECONDS[0], SEARCH_SHARE * round_seconds))


def was_slower(profile: Profile, noise_share: float) -> bool:
    """Whether the first run on a new conf took clearly longer than the old conf would have on the same input."""
    baseline = profile["details"].get("baseline_seconds")
    return baseline is not None and profile["seconds"] > baseline * (1 + 2 * noise_share) + LEAST_GAIN


def banned(decisions: Sequence[Decision], job: str, round_number: int) -> list[Conf]:
    """The changes that were lately taken back, each as the values that it had replaced."""
    return [
        each["details"]["after"]
        for each in decisions
        if each["job"] == job and each["action"] in ("rollback", "fallback")
        if each["round"] + BANNED_ROUNDS > round_number
    ]
