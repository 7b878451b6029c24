"""The what-if model: a job's time for a given input, conf and cluster, calibrated on the crawl's profiles."""

from __future__ import annotations

import heapq
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from crawltune.config.table import FETCH_THREADS, QUOTA_SECONDS
from crawltune.engines.contract import COMBINE, MAPS, REDUCES, Resources
from crawltune.model.profile import Profile, Workload
from crawltune.model.values import Value
from crawltune.tuning import shuffle
from crawltune.tuning import tunables as names
from crawltune.tuning.costs import MEMORY, Costs, ahead_seconds, machine_speed, ratio, unevenness
from crawltune.tuning.fetching import FetchHosts
from crawltune.tuning.tunables import Numbers

RECENT = 5  # profiles of one job type that count
UBER_MAPS = 9
MASTER_MB = 1536
# Seconds until measured: starting Python in a task; starting its container too; all of a job outside its tasks.
PYTHON_START, CONTAINER_START = 0.6, 2.0
OUTSIDE_TASKS = {"local": 0.005, "hadoop": 4.5}
KEY_WAIT = 0.05  # seconds that a reducer waits for HDFS, for each key's files
POLL_WAIT = 0.5  # a reducer that waits for maps asks about them once a second
SPECULATED = 0.5  # reducers that Hadoop starts a second time in a job that has several, and has run for long enough
SPECULATED_AFTER = 8.0  # seconds
LIGHT_MAP = 50_000  # records; a map that emits more leaves its JVM much to do after Python has ended
TRUSTED_WORK = 5.0  # seconds; a job on Hadoop with less work than this is lost in the noise of its start


@dataclass(frozen=True)
class Prediction:
    seconds: float
    spilled_records: float = 0.0  # by the maps


def finish_times(durations: Sequence[float], slots: int) -> list[float]:
    """When each task ends, ascending, if each takes the first slot that is free."""
    free = [0.0] * max(1, min(slots, len(durations)))
    ends = []
    for duration in durations:
        ends.append(free[0] + duration)
        heapq.heapreplace(free, ends[-1])
    return sorted(ends)


def shares(pieces: int, tasks: int) -> list[float]:
    """Each task's part of the work when equal pieces cannot be cut, largest first."""
    pieces = max(1, pieces)
    tasks = max(1, min(tasks, pieces))
    return [(pieces // tasks + (number < pieces % tasks)) / pieces for number in range(tasks)]


def runs_uberized(job: str, workload: Workload, conf: Numbers, has_reduce: bool) -> bool:
    """Hadoop's own conditions. The engine never lets a fetch."""
    memory = max(conf[names.MAP_MEMORY], conf[names.REDUCE_MEMORY] if has_reduce else 0)
    is_small = min(conf[MAPS], workload["splits"]) <= UBER_MAPS and (not has_reduce or conf[REDUCES] == 1)
    return bool(conf[names.UBER] and job != "Fetch" and is_small and memory <= MASTER_MB)


class Model:
    def __init__(self, engine: str, profiles: Sequence[Profile], resources: Resources) -> None:
        self.engine = engine
        self.resources = resources
        self._measured_on = resources
        self._profiles = [each for each in profiles if each["engine"] == engine and each["tasks"]]
        self._costs: dict[str, Costs] = {}
        self._stretches: dict[str, float] = {}
        self._outside: dict[bool, float] = {}
        self._hosts: tuple[Workload, FetchHosts] | None = None

    def move_to(self, resources: Resources) -> None:
        """Predict for another cluster than the one that the profiles come from."""
        self.resources = resources

    def profiles(self, job: str) -> list[Profile]:
        return [each for each in self._profiles if each["job"] == job][-RECENT:]

    def costs(self, job: str) -> Costs:
        if job not in self._costs:
            # LinkDBA runs once a run, but reads the links that UpdateDB has read in every round.
            scale = math.sqrt(self._speed * self.costs("UpdateDB").map_scale) if job == "LinkDBA" else self._speed
            if job == "Parse" and self._ahead:  # most of its work may have been seen only beside fetches
                scale = self._ahead[1]
            self._costs[job] = Costs.learn(job, self.engine, self.profiles(job), scale)
        return self._costs[job]

    @cached_property
    def _ahead(self) -> tuple[float, float] | None:
        return ahead_seconds(self.profiles("Fetch"))

    @cached_property
    def _speed(self) -> float:
        return machine_speed(self._profiles)

    @cached_property
    def _unevenness(self) -> float:
        return unevenness(self._profiles)

    def _stretch(self, job: str) -> float:
        """How much longer than modelled the job's work took on Hadoop: disks, the network and the JVM all differ.

        It is fitted by least squares, so that small runs count for next to nothing.
        """
        if job not in self._stretches:
            above = below = TRUSTED_WORK**2
            for age, each in enumerate(reversed(self.profiles(job) if self.engine == "hadoop" else [])):
                (idle, _, uber), (whole, _, _) = (self._replay(each, stretch) for stretch in (0.0, 1.0))
                measured = max(0.0, each["seconds"] - self._outside_tasks(uber) - idle)
                above += MEMORY**age * (whole - idle) * measured
                below += MEMORY**age * (whole - idle) ** 2
            self._stretches[job] = above / below
        return self._stretches[job]

    def _replay(self, profile: Profile, stretch: float) -> tuple[float, float, bool]:
        conf = names.effective(profile["conf"])
        return self._tasks(profile["job"], profile["details"]["workload"], conf, self._measured_on, stretch)

    def predict(self, job: str, workload: Workload, given: Mapping[str, Value]) -> Prediction:
        conf = names.effective(given)
        inside, spilled, uber = self._tasks(job, workload, conf, self.resources, self._stretch(job))
        return Prediction(inside + self._outside_tasks(uber), spilled)

    def _outside_tasks(self, uber: bool) -> float:
        """What recent jobs of any type took beyond their modelled tasks: mostly submission, and the master's start."""
        if uber not in self._outside:
            recent = [each for each in self._profiles if each["job"] != "Fetch"][-2 * RECENT :]
            alike = [each for each in recent if each["details"].get("uberized", False) == uber] or recent
            rests = [each["seconds"] - self._replay(each, 1.0)[0] for each in alike if self.engine == "hadoop"]
            self._outside[uber] = max(0.0, statistics.median(rests)) if rests else OUTSIDE_TASKS[self.engine]
        return self._outside[uber]

    @cached_property
    def _starts(self) -> tuple[float, float]:
        """The seconds that a task takes to start inside the master, and in a container of its own."""
        if self.engine != "hadoop":
            return 0.0, 0.0
        seen: dict[bool, list[float]] = {True: [], False: []}
        for each in self._profiles[-2 * RECENT :]:
            whole = [task["seconds"] for task in each["details"].get("tasks", ()) if task["kind"] == "map"]
            if whole and each["counters"].get("shuffle_records", 0) <= LIGHT_MAP * len(whole):
                own = statistics.mean(task["seconds"] for task in each["tasks"] if task["kind"] == "map")
                crowding = max(1.0, len(whole) / self._measured_on.cores) if not each["details"]["uberized"] else 1.0
                seen[each["details"]["uberized"]].append(max(0.0, statistics.mean(whole) - own) / crowding)
        container = statistics.median(seen[False] or [CONTAINER_START])
        python = statistics.median(seen[True] or [container * PYTHON_START / CONTAINER_START])
        return min(python, container), container

    def _slots(self, conf: Numbers, memory: str, resources: Resources) -> int:
        if self.engine != "hadoop":
            return resources.cores
        return max(1, int((resources.memory_mb - MASTER_MB) // conf[memory]))

    def _uneven(self, parts: list[float]) -> list[float]:
        """The largest of several shares grows at the others' expense."""
        first = min(1.0, parts[0] * self._unevenness)
        return [first, *(part * (1 - first) / (1 - parts[0]) for part in parts[1:])]

    def _tasks(
        self, job: str, workload: Workload, conf: Numbers, resources: Resources, stretch: float
    ) -> tuple[float, float, bool]:
        """The seconds from the first task's start to the last one's end, the spilled records, and whether uberized."""
        if job == "Fetch":
            return self._fetch_scale * self._fetch(workload, conf, resources) + self._starts[1], 0.0, False
        costs = self.costs(job)
        on_hadoop = self.engine == "hadoop"
        has_reduce = costs.units.emitted > 0
        uber = on_hadoop and runs_uberized(job, workload, conf, has_reduce)
        reducers = int(conf[REDUCES])
        python, container = self._starts
        start = python if uber else container
        map_shares = self._uneven(shares(workload["splits"], int(conf[MAPS])))
        shuffled = costs.shuffled(workload, bool(conf[COMBINE]), len(map_shares))
        sides = {
            share: shuffle.map_side(shuffled * share * on_hadoop, costs.width, reducers, conf)
            for share in set(map_shares)
        }
        # Python and the JVM take turns, since the pipe between them holds little.
        work = costs.map_seconds(workload, shuffled)
        maps = [start + stretch * (work * share + self._speed * sides[share].seconds) for share in map_shares]
        spilled = sum(sides[share].spilled_records for share in map_shares)
        # These tasks compute, so more of them at once than there are cores gain nothing.
        lanes = 1 if uber else min(resources.cores, self._slots(conf, names.MAP_MEMORY, resources))
        ends = finish_times(maps, lanes)
        if not has_reduce:
            return ends[-1], spilled, uber

        keys = workload.get("keys", 1)
        work = costs.reduce_seconds(workload, shuffled) + KEY_WAIT * keys * on_hadoop
        reduces = []
        for share in self._uneven(shares(keys, reducers)):
            merging = shuffle.reduce_side(shuffled * share * on_hadoop, costs.width, len(maps), conf)
            reduces.append(python + stretch * (work * share + self._speed * merging))
        reduces += [python] * (reducers - len(reduces)) * on_hadoop  # reducers without a key start all the same
        lanes = 1 if uber else min(resources.cores, self._slots(conf, names.REDUCE_MEMORY, resources))
        ready = ends[-1]
        if on_hadoop and not uber:
            # Reducers' containers start once enough maps are done, and share the cores with those that are not.
            needed = math.ceil(conf[names.SLOW_START] * len(maps))
            launching = (container - python) * len(reduces)
            has_room = self._slots(conf, names.MAP_MEMORY, resources) >= len(maps) + len(reduces)
            begin = ends[-1] if not has_room else ends[needed - 1] if needed else 0.0
            launched = begin + launching / min(lanes, len(reduces))
            ready = max(ready, launched, (sum(maps) + launching) / resources.cores)
            ready += POLL_WAIT if launched < ends[-1] else 0.0
            is_long = ready - begin + reduces[0] > SPECULATED_AFTER
            if conf[names.SPECULATE] and is_long and reducers >= max(2, resources.cores):  # so no core is free for it
                ready += SPECULATED * container / resources.cores
        return ready + finish_times(reduces, lanes)[-1], spilled, uber

    def _parsing(self, workload: Workload) -> float:
        """The CPU seconds that a fetch's responses would cost the spare workers."""
        return workload["records"] * self._ahead[0] if self._ahead and workload.get("overlaps") else 0.0

    def share_ahead(self, workload: Workload, given: Mapping[str, Value]) -> float:
        """How much of a fetch's responses is parsed when it ends. Spare workers get all the time that it leaves."""
        if not (parsing := self._parsing(workload)):
            return 0.0
        conf, cores = names.effective(given), self.resources.cores
        lanes = min(int(conf[MAPS]), cores, FetchHosts(workload).count)
        seconds = self.predict("Fetch", workload, given).seconds
        own = self.costs("Fetch").map_seconds(workload | {"splits": lanes})
        return max(0.0, min(1.0, min(cores * seconds - own, lanes * seconds) / parsing))

    def _fetch(self, workload: Workload, conf: Numbers, resources: Resources) -> float:
        if self._hosts is None or self._hosts[0] is not workload:  # a search asks about one workload many times
            last = self.profiles("Fetch")[-1:]
            self._hosts = workload, FetchHosts(workload, last[0]["details"].get("shape", ()) if last else ())
        hosts = self._hosts[1]
        tasks = max(1, workload["splits"] if workload.get("exact") else min(int(conf[MAPS]), hosts.count))
        slots = self._slots(conf, names.MAP_MEMORY, resources) if self.engine == "hadoop" else tasks
        at_once = min(tasks, slots)
        waiting = hosts.waiting_seconds(conf[QUOTA_SECONDS], tasks * int(conf[FETCH_THREADS])) * math.ceil(
            tasks / at_once
        )
        own = self.costs("Fetch").map_seconds(workload | {"splits": tasks})
        # Where cores are short, a spare worker gets as much of one as the task that it follows.
        computing = max(own / at_once, (own + min(own, self._parsing(workload))) / resources.cores)
        crowding = self._starts[1] * max(0.0, tasks / resources.cores - 1)
        # Close to the larger of the two, and a little more where they are alike, since neither then hides the other.
        return float((waiting**3 + computing**3) ** (1 / 3) + crowding)

    @cached_property
    def _fetch_scale(self) -> float:
        def modelled(each: Profile) -> float:
            """With the latencies that the fetch found, so that a wrong guess at them is not corrected twice."""
            workload = each["details"]["workload"]
            found: Workload = workload | {"hosts": each["details"].get("shape") or workload["hosts"]}
            return self._fetch(found, names.effective(each["conf"]), self._measured_on)

        # A host's first round also asks for robots.txt, and opens connections.
        known = [each for each in self.profiles("Fetch") if not all(g[5] for g in each["details"]["workload"]["hosts"])]
        return ratio(known, lambda each: max(task["seconds"] for task in each["tasks"]), modelled, 1.0)
