"""The job contract: what a job is made of, and what an engine promises to it.

A task may be attempted more than once, and two attempts may overlap unless the job is `exclusive`. So a task writes
only files named for its attempt, and reports them in `Task.outputs`. The driver gets the outputs of one finished
attempt of each task, and it alone commits.
"""

from __future__ import annotations

import importlib
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from crawltune.files import Files

if TYPE_CHECKING:
    import pyarrow as pa

Json = dict[str, Any]
Conf = dict[str, Any]  # the settings of one job that change its speed and nothing else

MAPS = "mapreduce.job.maps"
REDUCES = "mapreduce.job.reduces"
COMBINE = "job.combine"
LOADING = "loading"  # a timer for what a process does only once, such as imports


@dataclass
class Task:
    """What one attempt at a map or a reduce is given, and what it reports."""

    files: Files
    params: Json
    conf: Conf
    attempt: str  # unique among all attempts of all jobs, and safe in a file name; it ends in its number
    scratch: str  # a local folder that the engine empties
    advance: Callable[[int], None]  # reports units of work done
    counters: Counter[str] = field(default_factory=Counter)
    timers: dict[str, float] = field(default_factory=dict)
    outputs: list[Json] = field(default_factory=list)

    @property
    def is_retry(self) -> bool:
        return not self.attempt.endswith("-0")

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.timers[phase] = self.timers.get(phase, 0.0) + time.perf_counter() - start


@dataclass(frozen=True)
class Shuffle:
    """The keyed half of a job.

    `reduce` is called once for each value of `key`, with that key's records ascending by `order`. Keys should be
    coarse, so that work on them stays vectorised. `combine` may be applied to any part of a map's output, any number
    of times or never. Columns are strings, integers, floats, decimals or booleans; `key` and `order` are strings,
    integers or floats, and never null.
    """

    schema: pa.Schema
    key: str
    order: tuple[str, ...]
    reduce: Callable[[Task, Any, Iterator[pa.Table]], None]
    combine: Callable[[Task, pa.Table], pa.Table] | None = None


@dataclass(frozen=True)
class Job:
    """Must be a global of the module that defines its `map`, where workers look it up by name."""

    name: str
    map: Callable[[Task, list[Json]], Iterable[pa.Table] | None]
    shuffle: Shuffle | None = None
    # Acts on the outside world: each split gets a task of its own, and a task never runs twice at once.
    exclusive: bool = False

    @property
    def reference(self) -> str:
        return f"{self.map.__module__}:{self.name}"


def find_job(reference: str) -> Job:
    module, _, name = reference.partition(":")
    return next(v for v in vars(importlib.import_module(module)).values() if isinstance(v, Job) and v.name == name)


@dataclass(frozen=True)
class Submission:
    job: Job
    files: Files
    splits: list[Json]  # the maps' input; an optional "bytes" in each is its weight
    params: Json
    conf: Conf
    work: str  # a folder of `files` for the engine's own use, which the caller deletes


@dataclass
class TaskReport:
    kind: str  # "map" or "reduce"
    index: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    counters: dict[str, int]
    timers: dict[str, float]
    outputs: list[Json]


@dataclass
class JobResult:
    tasks: list[TaskReport]
    details: Json = field(default_factory=dict)  # what only this engine can tell

    @property
    def outputs(self) -> list[Json]:
        return [output for task in self.tasks for output in task.outputs]

    @property
    def counters(self) -> Counter[str]:
        return sum((Counter(task.counters) for task in self.tasks), Counter())


@dataclass(frozen=True)
class Resources:
    """What an engine has for tasks, over all its nodes."""

    nodes: int
    cores: int
    memory_mb: int = 0  # 0 where containers do not limit it


class Watcher(Protocol):
    def advance(self, units: int) -> None: ...
    def say(self, message: str) -> None: ...
    def track(self, url: str) -> None: ...  # a web page that follows the running job


class Engine(ABC):
    name: str

    @abstractmethod
    def stock_conf(self, job_name: str) -> Conf:
        """The conf that a job gets when nothing else is asked for."""

    @abstractmethod
    def resources(self) -> Resources: ...

    @abstractmethod
    def run(self, submission: Submission, watcher: Watcher) -> JobResult:
        """Run a job to its end, or raise JobError with the traceback of the attempt that failed."""

    def check(self, files: Files) -> None:  # noqa: B027 - most engines can use any folder
        """Raise BadInputError if this engine's tasks cannot reach these files."""

    @abstractmethod
    def stop_strays(self, files: Files, watcher: Watcher) -> None:
        """End the jobs that an earlier process left running on this folder, and wait until they are gone."""

    @abstractmethod
    def close(self) -> None:
        """Stop all that is running."""
