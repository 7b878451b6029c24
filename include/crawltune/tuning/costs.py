"""What a job's own code costs, and how much it emits: rough unit costs for each job type, scaled to its profiles."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from crawltune.engines.contract import COMBINE, IN_BROWSER, LOADING
from crawltune.model.profile import Profile, TaskProfile, Workload

MEMORY = 0.6  # the weight of a profile beside the next newer one
# A tiny run is mostly start-up and says little of a large one, so the rough costs count as this many seconds of work.
PRIOR_SECONDS = 0.3
PRIOR_FADING = 0.1  # what is left of that with each further profile
SPEED_PROFILES = 15  # of any job, that tell of the machine
HDFS_FILE = 0.02  # CPU seconds for the requests that read one; writing takes fewer
# Parse gets cheaper as its caches of links fill: by this power of its work, until that is so many seconds.
WARMING, WARM_AFTER = 0.1, 30.0
REPEATING = 0.7  # where a combiner finds nearly nothing but repeats, its output grows by 1 less this power of its input
_KINDS = ("map", "reduce")

Measure = Callable[[Profile], float]


class UnitCosts(NamedTuple):
    """Seconds for each unit. Only their proportions matter once the job has run."""

    split: float = 0.0
    record: float = 0.0
    byte: float = 0.0
    key: float = 0.0  # from here on, in the reducers
    shuffled: float = 0.0
    table_record: float = 0.0
    emitted: float = 0.0  # records out of the map for each one in
    combined: float = 1.0  # the share of those that the combiner leaves
    link: float = 0.0  # in the maps, for each record that they emit
    line: float = 2e-6  # on Hadoop, to write a shuffled record as text, and as much to read it
    warms_up: bool = False


UNIT_COSTS = {
    "InjectA": UnitCosts(split=0.01, record=3e-5),
    "InjectB": UnitCosts(split=0.005, record=1e-6, key=0.018, shuffled=4e-5, table_record=8e-7, emitted=1),
    "GenerateA": UnitCosts(split=0.004, record=4e-7, key=0.01, shuffled=2.5e-6, emitted=1),
    "GenerateCut": UnitCosts(split=0.02, record=3e-7),
    "GenerateB": UnitCosts(split=0.003, record=6e-7, key=0.004, shuffled=1e-6, emitted=1),
    "Fetch": UnitCosts(split=0.05, record=5e-4),
    "Parse": UnitCosts(record=3e-4, byte=7e-8, warms_up=True),
    "ParseAhead": UnitCosts(record=3e-4, byte=7e-8),
    "UpdateDB": UnitCosts(
        split=0.01,
        record=2e-6,
        key=0.035,
        shuffled=4e-6,
        table_record=8e-7,
        emitted=50,
        combined=0.2,
        link=6e-7,
        line=3e-6,
    ),
    "LinkDBA": UnitCosts(split=0.004, record=2e-6, key=0.003, shuffled=4.5e-7, emitted=50, link=4.5e-7, line=8e-7),
    "LinkDBB": UnitCosts(split=0.001, record=1e-6),
    "DedupA": UnitCosts(split=0.004, record=8e-7, key=0.005, shuffled=1.5e-6, emitted=0.5),
    "DedupB": UnitCosts(split=0.02, record=8e-7),
    "Refilter": UnitCosts(split=0.02, record=6e-6),
    "Reschedule": UnitCosts(split=0.02, record=2e-6),
    "Leads": UnitCosts(split=0.02, record=3e-7),
    "Rates": UnitCosts(split=0.03, record=2e-6),
    "Confirm": UnitCosts(split=0.02, record=1e-6),
    "Shorten": UnitCosts(split=0.01, record=1e-6, key=0.02, shuffled=2e-6, table_record=8e-7, emitted=0.1),
    "FindChecks": UnitCosts(split=0.01, record=2e-5, key=0.01, shuffled=1e-5, table_record=2e-7, emitted=2),
    "UpdateChecks": UnitCosts(split=0.01, record=1e-5, key=0.02, shuffled=1e-5, table_record=2e-7, emitted=1),
    "Rewind": UnitCosts(split=0.02, record=2e-6),
    "NearDuplicates": UnitCosts(split=0.01, record=2e-4, key=0.005, shuffled=2e-6, emitted=16),
    "Probe": UnitCosts(split=0.01, key=0.005, emitted=1),
    "Template": UnitCosts(split=0.02, record=2e-5),
    "Remove": UnitCosts(split=0.02, record=2e-6),
    "Index": UnitCosts(split=0.01, record=2e-5, key=0.01, shuffled=1e-4, emitted=1),
}


def _units(job: str, engine: str) -> UnitCosts:
    units = UNIT_COSTS[job]
    if engine != "hadoop":
        return units._replace(line=0.0)
    # Parse's splits are not files, and cost nothing.
    return units._replace(split=units.split and units.split + HDFS_FILE, key=units.key + HDFS_FILE / 2)


def _map_work(units: UnitCosts, workload: Workload, shuffled: float) -> float:
    reading = units.split * workload["splits"] + units.record * workload["records"] + units.byte * workload["bytes"]
    emitted = workload.get("emitted", workload["records"] * units.emitted)
    return float(reading * (1 - workload.get("ahead", 0.0)) + units.link * emitted + units.line * shuffled)


def _reduce_work(units: UnitCosts, workload: Workload, shuffled: float) -> float:
    table = units.table_record * workload.get("table_records", 0)
    return float(units.key * workload.get("keys", 1) + (units.shuffled + units.line) * shuffled + table)


def _expected(profile: Profile, kind: str) -> float:
    """The seconds that the unit costs give for these tasks of a job that has run."""
    if not any(task["kind"] == kind for task in profile["tasks"]):
        return 0.0
    work = _map_work if kind == "map" else _reduce_work
    units = _units(profile["job"], profile["engine"])
    return work(units, profile["details"]["workload"], profile["counters"].get("shuffle_records", 0))


def _spent(profile: Profile, kind: str) -> float:
    def working(task: TaskProfile) -> float:
        """A fetch mostly waits for hosts, and a task on Hadoop for its JVM. The model has both waits elsewhere."""
        waits = profile["job"] == "Fetch" or profile["engine"] == "hadoop"
        own = task["cpu_seconds"] + task["timers"].get(IN_BROWSER, 0) if waits else task["seconds"]
        return max(0.0, own - task["timers"].get(LOADING, 0))

    return sum(working(task) for task in profile["tasks"] if task["kind"] == kind)


def ahead_seconds(profiles: Sequence[Profile]) -> tuple[float, float] | None:
    """What spare workers took beside these fetches: for each record, and against the unit costs, which are Parse's."""
    if not (known := [each for each in profiles if "ahead" in each["details"]]):
        return None

    def expected(each: Profile) -> float:
        ahead = each["details"]["ahead"]
        return _map_work(
            UNIT_COSTS["ParseAhead"], Workload(records=ahead["records"], bytes=ahead["bytes"], splits=1), 0
        )

    def spent(each: Profile) -> float:
        return each["details"]["ahead"]["cpu_seconds"]

    for_each = ratio(known, spent, lambda each: each["details"]["ahead"]["records"], 0.0)
    return for_each, ratio(known, spent, expected, 1.0)


def machine_speed(profiles: Sequence[Profile]) -> float:
    """How much longer than their unit costs say jobs take here. It stands in for what a job has not yet shown."""
    # What fetch and parse cost depends on the pages as much as on the machine.
    telling = [each for each in profiles if each["job"] not in ("Fetch", "Parse")][-SPEED_PROFILES:]
    spent, expected = (sum(measure(p, kind) for p in telling for kind in _KINDS) for measure in (_spent, _expected))
    return (PRIOR_SECONDS + spent) / (PRIOR_SECONDS + expected)


def unevenness(profiles: Sequence[Profile]) -> float:
    """How much longer than the mean task the slowest takes, where tasks run side by side: hosts differ, as do cores."""
    longest = mean = PRIOR_SECONDS
    for each in [each for each in profiles if each["job"] != "Fetch"][-SPEED_PROFILES:]:
        for kind in _KINDS:
            if len(times := [task["seconds"] for task in each["tasks"] if task["kind"] == kind]) > 1:
                # Each job counts for no more than a second, so that one long job does not speak for all.
                weight = 1 / max(1.0, *times)
                longest += weight * max(times)
                mean += weight * sum(times) / len(times)
    return longest / mean


def ratio(profiles: Sequence[Profile], top: Measure, bottom: Measure, prior: float, prior_weight: float = 0) -> float:
    """Sum over sum, so that large runs count most, with older ones fading."""
    weights = [(MEMORY**age, each) for age, each in enumerate(reversed(profiles))]
    prior_weight *= PRIOR_FADING ** max(0, len(profiles) - 1)
    below = prior_weight + sum(weight * bottom(each) for weight, each in weights)
    above = prior_weight * prior + sum(weight * top(each) for weight, each in weights)
    return above / below if below > 0 else prior


def _typical(profiles: Sequence[Profile], size: Measure) -> float:
    """The size of the runs that a `ratio` over `size` speaks for; 0 without any."""
    return ratio(profiles, lambda each: size(each) ** 2, size, 0.0)


def _counter(name: str) -> Measure:
    return lambda each: each["counters"].get(name, 0)


def _line_bytes(profile: Profile) -> float:
    hadoop = profile["details"].get("counters", {})
    return float(hadoop.get("MAP_OUTPUT_BYTES") or profile["counters"].get("shuffle_bytes", 0))


@dataclass(frozen=True)
class Costs:
    units: UnitCosts
    map_scale: float
    reduce_scale: float
    emitted: float
    combined: float
    width: float  # bytes of a shuffled record
    peak_mb: float  # of one Python process
    seen_work: float  # of the maps, by the unit costs, in the runs that `map_scale` comes from
    seen_emitted: float  # in the runs that `combined` comes from

    @classmethod
    def learn(cls, job: str, engine: str, profiles: Sequence[Profile], scale: float = 1.0) -> Costs:
        units = _units(job, engine)
        shuffled = _counter("shuffle_records")

        def workload(each: Profile) -> Workload:
            return each["details"]["workload"]

        combining = [each for each in profiles if each["conf"].get(COMBINE, True)]
        # A worker's first run of a job loads libraries, which later runs do not.
        warm = profiles[1:] if len(profiles) > 1 and engine == "local" else profiles
        # Pages differ several times over, and a run that took seconds is not mostly start-up, however small its input.
        weight = PRIOR_SECONDS / max(1.0, sum(_spent(each, "map") for each in warm))
        map_scale, reduce_scale = (
            ratio(warm, partial(_spent, kind=kind), partial(_expected, kind=kind), scale, weight) for kind in _KINDS
        )
        return cls(
            units,
            map_scale,
            reduce_scale,
            emitted=ratio(profiles, _counter("map_output_records"), lambda p: workload(p)["records"], units.emitted),
            combined=ratio(combining, shuffled, _counter("map_output_records"), units.combined),
            width=ratio(profiles, _line_bytes, shuffled, 120.0),
            peak_mb=max((task["peak_bytes"] for each in profiles for task in each["tasks"]), default=250e6) / 2**20,
            seen_work=PRIOR_SECONDS + _typical(warm, partial(_expected, kind="map")) if warm else 0.0,
            seen_emitted=_typical(combining, _counter("map_output_records")),
        )

    def shuffled(self, workload: Workload, combine: bool, maps: int) -> float:
        emitted = workload.get("emitted") or workload["records"] * self.emitted
        if combine:  # `kept` is the most that each map's combiner lets through, where the job knows it
            emitted = min(emitted * self._left_by_combiner(emitted), workload.get("kept", math.inf) * maps)
        return float(emitted)

    def _left_by_combiner(self, emitted: float) -> float:
        """More pages repeat more of each other's links, and the more so where they already repeat many."""
        if not self.units.link or not 0 < self.seen_emitted < emitted:
            return self.combined
        return float(self.combined * (self.seen_emitted / emitted) ** (REPEATING * (1 - self.combined) ** 2))

    def map_seconds(self, workload: Workload, shuffled: float = 0.0) -> float:
        work = _map_work(self.units, workload, shuffled)
        is_warmer = self.units.warms_up and 0 < self.seen_work < min(work, WARM_AFTER)
        return self.map_scale * work * ((self.seen_work / min(work, WARM_AFTER)) ** WARMING if is_warmer else 1.0)

    def reduce_seconds(self, workload: Workload, shuffled: float) -> float:
        return self.reduce_scale * _reduce_work(self.units, workload, shuffled)
