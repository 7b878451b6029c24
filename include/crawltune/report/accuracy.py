"""How good the predictions were. The report and the benchmarks share these rules."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from crawltune.model.profile import Profile

FIRST_ROUND = 3  # before it, the model has too little to go by
LEAST_SECONDS = 0.5  # a shorter job's time is mostly noise
INPUT_CHANGE = 0.2


class Comparison(NamedTuple):
    """Two median errors over the same jobs; None if there are no jobs."""

    jobs: int
    model: float | None
    last_round: float | None


def is_judged(profile: Profile) -> bool:
    return bool(profile["round"] >= FIRST_ROUND and profile["seconds"] >= LEAST_SECONDS)


def error(predicted: float | None, measured: float) -> float:
    """As a share of the measured time. A missing prediction is a miss: its error is infinite."""
    return math.inf if predicted is None else abs(predicted - measured) / measured


def median_error(profiles: Iterable[Profile]) -> float | None:
    """Over the jobs that are judged; None if there are none, and infinite if half of them had no prediction."""
    return _median([error(each["predicted_seconds"], each["seconds"]) for each in profiles if is_judged(each)])


def against_last_round(profiles: Iterable[Profile], *, changed_only: bool = False) -> Comparison:
    """The model beside the guess "the same time as last round", on judged jobs that ran in an earlier round.

    With `changed_only`, just on those whose conf changed, or whose input changed by more than `INPUT_CHANGE`.
    """
    earlier: dict[tuple[str, str], list[Profile]] = {}
    model, guess = [], []
    for profile in sorted(profiles, key=lambda each: (each["round"], each["started"])):
        runs = earlier.setdefault((profile["job"], profile["engine"]), [])
        last = next((run for run in reversed(runs) if run["round"] < profile["round"]), None)
        runs.append(profile)
        if last and is_judged(profile) and (not changed_only or _has_changed(last, profile)):
            model.append(error(profile["predicted_seconds"], profile["seconds"]))
            guess.append(error(last["seconds"], profile["seconds"]))
    return Comparison(len(model), _median(model), _median(guess))


def error_in_words(share: float | None) -> str:
    return "not judged" if share is None else "a miss" if math.isinf(share) else f"{share:.0%}"


def _has_changed(last: Profile, profile: Profile) -> bool:
    old, new = (each["details"].get("workload", {}) for each in (last, profile))
    sizes = [(old.get("records", 0), new.get("records", 0)), (old.get("bytes", 0), new.get("bytes", 0))]
    return last["conf"] != profile["conf"] or any(abs(now - was) > INPUT_CHANGE * was for was, now in sizes)


def _median(errors: list[float]) -> float | None:
    return statistics.median(errors) if errors else None
