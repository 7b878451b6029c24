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
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, cast, get_args, get_type_hints

import msgspec

from crawltune.model.values import Conf, Json, Value
from crawltune.storage.fs import Files

if TYPE_CHECKING:
    import pyarrow as pa

P = TypeVar("P")  # a job's params
S = TypeVar("S")  # one of its splits
T = TypeVar("T")  # one of its outputs

MAPS = "mapreduce.job.maps"
REDUCES = "mapreduce.job.reduces"
COMBINE = "job.combine"
LOADING = "loading"  # a timer for what a process does only once, such as imports
IN_BROWSER = "browser"  # a timer: the CPU seconds of the browser that a fetch task drives

WARNED = "warned: "


@dataclass
class Task(Generic[P, T]):
    """What one attempt at a map or a reduce is given, and what it reports."""

    files: Files
    params: P
    conf: Conf
    attempt: str  # unique among all attempts of all jobs, and safe in a file name; it ends in its number
    scratch: str  # a local folder that the engine empties
    advance: Callable[[int], None]  # reports units of work done
    counters: Counter[str] = field(default_factory=Counter)
    timers: dict[str, float] = field(default_factory=dict)
    outputs: list[T] = field(default_factory=list)
    findings: Json = field(default_factory=dict)  # for the job's profile. Over all tasks, they are added up
    # For a task that runs beside another job: waits so many seconds for that to end, and returns whether it has.
    waits_for_end: Callable[[float], bool] = lambda _: True

    @property
    def is_retry(self) -> bool:
        return not self.attempt.endswith("-0")

    def warn(self, matter: str, example: str) -> None:
        """The driver tells each matter once, with its count."""
        if not self.counters[WARNED + matter]:
            self.findings.setdefault(WARNED, []).append([matter, example[:500].encode(errors="replace").decode()])
        self.counters[WARNED + matter] += 1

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
    reduce: Callable[[Task[Any, Any], Any, Iterator[pa.Table]], None]
    combine: Callable[[Task[Any, Any], pa.Table], pa.Table] | None = None


@dataclass(frozen=True)
class Job(Generic[P, S, T]):
    """Must be a global of the module that defines its `map`, where workers look it up by name.

    Params, splits and outputs travel as JSON, and arrive as the types that `map` is annotated with.
    """

    name: str
    map: Callable[[Task[P, T], list[S]], Iterable[pa.Table] | None]
    shuffle: Shuffle | None = None
    # Acts on the outside world: each split gets a task of its own, and a task never runs twice at once.
    exclusive: bool = False

    @property
    def reference(self) -> str:
        return f"{self.map.__module__}:{self.name}"

    @cached_property
    def _types(self) -> tuple[Any, Any, Any]:
        hints = get_type_hints(self.map)
        params, output = get_args(hints.get("task", Task[Any, Any]))
        return params, hints.get("splits", Any), GenericAlias(list, output)

    def read_params(self, params: Json) -> P:
        return cast(P, msgspec.convert(params, self._types[0]))

    def read_splits(self, splits: list[Json]) -> list[S]:
        return cast(list[S], msgspec.convert(splits, self._types[1]))

    def read_outputs(self, outputs: list[Json]) -> list[T]:
        return cast(list[T], msgspec.convert(outputs, self._types[2]))


AnyJob = Job[Any, Any, Any]
AnyTask = Task[Any, Any]


def find_job(reference: str) -> AnyJob:
    module, _, name = reference.partition(":")
    return next(v for v in vars(importlib.import_module(module)).values() if isinstance(v, Job) and v.name == name)


@dataclass(frozen=True)
class Submission:
    job: AnyJob
    files: Files
    splits: list[Json]  # the maps' input; an optional "bytes" in each is its weight
    params: Json
    conf: Conf
    work: str  # a folder of `files` for the engine's own use, which the caller deletes; a reader gives none
    # What a key's reduce has to do beside its records, counted in records. An engine may spread the keys by it.
    burdens: Mapping[Any, float] = field(default_factory=dict)
    # Maps for spare workers, while this job runs. They are tried once at most, and no failure of theirs counts.
    beside: Submission | None = None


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
    findings: Json


@dataclass
class JobResult:
    tasks: list[TaskReport]
    details: Json = field(default_factory=dict)  # what only this engine can tell
    beside: list[TaskReport] = field(default_factory=list)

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
    largest_container_mb: int = 0


class Watcher(Protocol):
    def advance(self, units: int) -> None: ...
    def say(self, message: str) -> None: ...
    def track(self, url: str) -> None: ...  # a web page that follows the running job


class Engine(ABC):
    name: str

    @abstractmethod
    def stock_conf(self, job_name: str) -> Conf:
        """The conf that a job gets when nothing else is asked for."""

    def pinned(self, given: Mapping[str, Value]) -> set[str]:
        """The settings that the tuner must leave alone, besides those that the user has given."""
        return set()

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
