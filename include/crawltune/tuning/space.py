"""What the tuner may change. Nothing here bears on delays, robots rules, scope or the size of a round."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from crawltune.config.table import FETCH_THREADS, QUOTA_SECONDS
from crawltune.engines.contract import COMBINE, MAPS, REDUCES
from crawltune.model.profile import Workload
from crawltune.model.values import Conf
from crawltune.tuning import tunables as names
from crawltune.tuning.tunables import Numbers
from crawltune.tuning.whatif import MASTER_MB, UBER_MAPS, Model, runs_uberized

MOST_THREADS = 400  # with idle connections, within the usual limit of 1,024 open files
SORT_SHARE_OF_HEAP = 0.6
MEMORY_MARGIN = 1.3  # over the largest Python process seen
MASTER_OWN_MB = 500
TASK_OWN_MB = 200  # of a task's JVM, beside its buffers


@dataclass(frozen=True)
class Knob:
    name: str
    why: str  # what changing it does
    low: float = 0
    high: float = 0
    choices: tuple[Any, ...] = ()

    @property
    def probes(self) -> tuple[Any, ...]:
        return self.choices or (self.low, self.high)


_MEMORY = (768, 1024, 1536, 2048, 3072, 4096)
_SHUFFLE = (
    Knob(names.SORT_MB, "The sort buffer decides how often a map spills", 16, 960),
    Knob(names.SPILL_PERCENT, "A fuller buffer spills less often", 0.5, 0.95),
    Knob(names.SORT_FACTOR, "Wider merges need fewer passes", 10, 100),
    Knob(names.COMPRESS, "Compression trades CPU for disk and network", choices=(False, True)),
    Knob(names.SHUFFLE_BUFFER, "Map outputs that fit in memory are not written to disk", 0.3, 0.8),
    # Hadoop refuses a value at or below the share that one map's output may take, 0.25.
    Knob(names.SHUFFLE_MERGE, "Later merges in memory make fewer files", 0.3, 0.9),
    Knob(names.REDUCE_BUFFER, "Records kept in memory for the reduce skip the disk", 0.0, 0.7),
    Knob(names.REDUCE_MEMORY, "A container's size sets its buffers, and how many run at once", choices=_MEMORY),
    Knob(names.SLOW_START, "Reducers that start early are ready when the maps end", choices=(0.0, 0.05, 0.5, 1.0)),
)


class Space:
    """The confs open to one job, around the one in force."""

    def __init__(self, model: Model, job: str, workload: Workload, current: Conf, fixed: Collection[str]) -> None:
        self._model = model
        self._job = job
        self._workload = workload
        self.current = names.effective(current)
        self._has_shuffle = model.costs(job).units.emitted > 0
        self.knobs = [knob for knob in self._all_knobs() if knob.name not in fixed]
        self._is_free = {knob.name for knob in self.knobs}.__contains__

    def _all_knobs(self) -> list[Knob]:
        model = self._model
        on_hadoop = self._model.engine == "hadoop"
        most = max(2, 2 * model.resources.cores) if on_hadoop else model.resources.cores
        knobs = [Knob(MAPS, "Each task adds a core's work, and its own start", 1, most)]
        if self._job == "Fetch":
            # No host need be cut to less than half the time that the round's CPU work takes anyway.
            floor = model.costs("Fetch").map_seconds(self._workload) / model.resources.cores
            quotas = tuple(dict.fromkeys((0.0, self.current[QUOTA_SECONDS], max(0.01, round(floor / 2, 2)))))
            return [
                *knobs,
                Knob(FETCH_THREADS, "More open requests keep more hosts busy", 16, MOST_THREADS),
                Knob(QUOTA_SECONDS, "Quotas by each host's speed let hosts finish together", choices=quotas),
            ]
        if on_hadoop:
            knobs.append(Knob(names.MAP_MEMORY, _SHUFFLE[-2].why, choices=_MEMORY))
            knobs.append(
                Knob(names.UBER, "Running a small job inside its master starts no containers", choices=(False, True))
            )
        if self._has_shuffle:
            knobs.append(Knob(REDUCES, "Each reducer adds a core's work, and its own start", 1, most))
            if self._job in ("UpdateDB", "GenerateA"):
                knobs.append(Knob(COMBINE, "The combiner shrinks the shuffle", choices=(True, False)))
            knobs += _SHUFFLE if on_hadoop else ()
            if on_hadoop and model.resources.nodes == 1:
                why = "On a single node, a second attempt only takes cores from the first"
                knobs.append(Knob(names.SPECULATE, why, choices=(True, False)))
        return knobs

    def with_values(self, values: Numbers) -> Numbers | None:
        """The conf with these values, bent to fit each other where that is allowed. None if it cannot be valid."""
        conf = self.current | values
        if self._model.engine != "hadoop":
            return conf
        for setting, limit in self._limits(conf):
            bound = limit()
            if conf[setting] > bound:
                if not self._is_free(setting):
                    return None
                conf[setting] = int(bound)
        return conf if conf == self.current or (self._fits_in_memory(conf) and not self._evades_uber(conf)) else None

    def _evades_uber(self, conf: Numbers) -> bool:
        """A container larger than the master's turns uber mode off, which is no reason to ask for one."""
        as_now = conf | {name: self.current[name] for name in (names.MAP_MEMORY, names.REDUCE_MEMORY)}
        was, stays = (runs_uberized(self._job, self._workload, each, self._has_shuffle) for each in (as_now, conf))
        return was and not stays

    def _limits(self, conf: Numbers) -> list[tuple[str, Callable[[], float]]]:
        limits: list[tuple[str, Callable[[], float]]] = []
        if conf[names.UBER] and self._is_free(names.UBER):
            limits += [(REDUCES, lambda: 1), (MAPS, lambda: UBER_MAPS)]
            limits += [(names.MAP_MEMORY, lambda: MASTER_MB), (names.REDUCE_MEMORY, lambda: MASTER_MB)]
        if self._has_shuffle:  # other jobs have no sort buffer
            limits.append((names.SORT_MB, lambda: names.heap_mb(conf, names.MAP_MEMORY) * SORT_SHARE_OF_HEAP))
        return limits

    def _fits_in_memory(self, conf: Numbers) -> bool:
        python = self._model.costs(self._job).peak_mb * MEMORY_MARGIN
        cluster = self._model.resources
        if conf[names.UBER] and MASTER_OWN_MB + conf[names.SORT_MB] + python > MASTER_MB:
            return False
        has_grown = conf[names.SORT_MB] > self.current[names.SORT_MB]
        if has_grown and not conf[names.UBER] and TASK_OWN_MB + conf[names.SORT_MB] + python > conf[names.MAP_MEMORY]:
            return False
        changed = [conf[name] for name in (names.MAP_MEMORY, names.REDUCE_MEMORY) if conf[name] != self.current[name]]
        room = min(cluster.memory_mb / cluster.nodes - MASTER_MB, cluster.largest_container_mb or math.inf)
        return all(python <= size * (1 - names.HEAP_SHARE) and size <= room for size in changed)
