"""What a job's own code costs, and how much it emits: a rough shape for each job type, scaled to its profiles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawltune.engines.contract import COMBINE, LOADING, Json
from crawltune.tuning.profile import Profile

MEMORY = 0.6  # the weight of a profile beside the next newer one
# A tiny run is mostly start-up and says little of a large one, so the rough shape counts as this many seconds of work.
SHAPE_WEIGHT = {"local": 0.3, "hadoop": 1.0}
PRIOR_FADING = 0.1  # what is left of that with each further profile

Measure = Callable[[Profile], float]


class Shape(NamedTuple):
    """Seconds for each unit. Only their proportions matter once the job has run."""

    split: float = 0.0
    record: float = 0.0
    byte: float = 0.0
    key: float = 0.0  # from here on, in the reducers
    shuffled: float = 0.0
    table_record: float = 0.0
    emitted: float = 0.0  # records out of the map for each one in
    combined: float = 1.0  # the share of those that the combiner leaves


SHAPES = {
    "InjectA": Shape(split=0.01, record=3e-5),
    "InjectB": Shape(split=0.005, record=1e-6, key=0.018, shuffled=4e-5, table_record=8e-7, emitted=1),
    "GenerateA": Shape(split=0.004, record=4e-7, key=0.01, shuffled=2.5e-6, emitted=1),
    "GenerateB": Shape(split=0.003, record=6e-7, key=0.004, shuffled=1e-6, emitted=1),
    "Fetch": Shape(split=0.05, record=5e-4),
    "Parse": Shape(record=3e-4, byte=7e-8),
    "UpdateDB": Shape(0.005, 3e-5, key=0.018, shuffled=5e-6, table_record=8e-7, emitted=50, combined=0.2),
    "LinkDBA": Shape(split=0.004, record=2.2e-5, key=0.003, shuffled=4e-7, emitted=50),
    "LinkDBB": Shape(split=0.001, record=1e-6),
    "Index": Shape(split=0.01, record=2e-5, key=0.01, shuffled=1e-4, emitted=1),
}


def _map_work(shape: Shape, workload: Json) -> float:
    return float(shape.split * workload["splits"] + shape.record * workload["records"] + shape.byte * workload["bytes"])


def _reduce_work(shape: Shape, workload: Json, shuffled: float) -> float:
    table = shape.table_record * workload.get("table_records", 0)
    return float(shape.key * workload.get("keys", 1) + shape.shuffled * shuffled + table)


def ratio(profiles: Sequence[Profile], top: Measure, bottom: Measure, prior: float, prior_weight: float = 0) -> float:
    """Sum over sum, so that large runs count most, with older ones fading."""
    weights = [(MEMORY**age, each) for age, each in enumerate(reversed(profiles))]
    prior_weight *= PRIOR_FADING ** max(0, len(profiles) - 1)
    below = prior_weight + sum(weight * bottom(each) for weight, each in weights)
    above = prior_weight * prior + sum(weight * top(each) for weight, each in weights)
    return above / below if below > 0 else prior


def _counter(name: str) -> Measure:
    return lambda each: each["counters"].get(name, 0)


def _line_bytes(profile: Profile) -> float:
    hadoop = profile["details"].get("counters", {})
    return float(hadoop.get("MAP_OUTPUT_BYTES") or profile["counters"].get("shuffle_bytes", 0))


@dataclass(frozen=True)
class Costs:
    shape: Shape
    map_scale: float
    reduce_scale: float
    emitted: float
    combined: float
    width: float  # bytes of a shuffled record
    peak_mb: float  # of one Python process

    @classmethod
    def learn(cls, job: str, profiles: Sequence[Profile], scale: float = 1.0) -> Costs:
        shape, shuffled = SHAPES[job], _counter("shuffle_records")
        # A fetch mostly waits, so what it costs is its CPU time.
        clock = "cpu_seconds" if job == "Fetch" else "seconds"

        def spent(kind: str) -> Measure:
            return lambda each: sum(
                max(0.0, task[clock] - task["timers"].get(LOADING, 0)) for task in each["tasks"] if task["kind"] == kind
            )

        def workload(each: Profile) -> Json:
            return dict(each["details"]["workload"])

        combining = [each for each in profiles if each["conf"].get(COMBINE, True)]
        # A worker's first run of a job loads libraries, which later runs do not.
        warm = profiles[1:] if len(profiles) > 1 and profiles[0]["engine"] == "local" else profiles
        weight = SHAPE_WEIGHT[profiles[0]["engine"]] if profiles else 0
        return cls(
            shape,
            map_scale=ratio(warm, spent("map"), lambda each: _map_work(shape, workload(each)), scale, weight),
            reduce_scale=ratio(
                warm, spent("reduce"), lambda p: _reduce_work(shape, workload(p), shuffled(p)), scale, weight
            ),
            emitted=ratio(profiles, _counter("map_output_records"), lambda p: workload(p)["records"], shape.emitted),
            combined=ratio(combining, shuffled, _counter("map_output_records"), shape.combined),
            width=ratio(profiles, _line_bytes, shuffled, 120.0),
            peak_mb=max((task["peak_bytes"] for each in profiles for task in each["tasks"]), default=250e6) / 2**20,
        )

    def shuffled(self, workload: Json, combine: bool, maps: int) -> float:
        emitted = workload.get("emitted") or workload["records"] * self.emitted
        if combine:  # `kept` is the most that each map's combiner lets through, where the job knows it
            emitted = min(emitted * self.combined, workload.get("kept", math.inf) * maps)
        return float(emitted)

    def map_seconds(self, workload: Json) -> float:
        return self.map_scale * _map_work(self.shape, workload)

    def reduce_seconds(self, workload: Json, shuffled: float) -> float:
        return self.reduce_scale * _reduce_work(self.shape, workload, shuffled)
