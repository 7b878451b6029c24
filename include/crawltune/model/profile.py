"""What tuning keeps. These are JSON documents, stored and printed as they are, so they are typed dictionaries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from crawltune.model.values import Conf


class HostGroup(NamedTuple):
    """Hosts that look alike to the what-if model."""

    hosts: float
    urls: float  # of each, in the round
    plain_urls: float  # of each, had the round been chosen by score alone
    latency: float
    delay: float
    needs_robots: bool


class Pace(NamedTuple):
    round_seconds: float  # what one more round costs, however small
    cores: int


HostGroups = Sequence[Sequence[float]]  # as JSON holds a list of HostGroup


class Workload(TypedDict, total=False):
    """What is known of a job's input before it runs."""

    records: float
    bytes: float
    splits: int
    keys: int
    table_records: float
    emitted: float  # by its maps
    kept: float  # the most that each map's combiner lets through
    hosts: HostGroups
    exact: bool  # the hosts are those of the fetch lists, and no guess
    due: float
    overlaps: bool  # of a fetch: spare workers parse beside it
    ahead: float  # of a parse: the share of its input that they have done


class TaskTimes(TypedDict):
    kind: str
    seconds: float


class TaskProfile(TaskTimes):
    index: int
    cpu_seconds: float
    peak_bytes: int
    counters: dict[str, int]
    timers: dict[str, float]


class HostTimes(TypedDict):
    host: str
    urls: int
    failures: int
    bytes: int
    seconds: float
    latency: float
    delay: float


class Ahead(TypedDict):
    """What spare workers parsed beside a fetch."""

    records: int
    bytes: int
    cpu_seconds: float


class ProfileDetails(TypedDict, total=False):
    """Hadoop adds more of its own, which only people read."""

    workload: Workload
    resources: dict[str, int]
    profiling_seconds: float
    predicted_spilled_records: int
    decision: str  # the change that the job is the first to run on
    baseline_seconds: float  # predicted without that change
    score_taken: float
    score_put_off: float
    shape: HostGroups  # as the fetch found them
    hosts: list[HostTimes]  # the slowest
    ahead: Ahead
    uberized: bool
    counters: dict[str, int]  # Hadoop's
    tasks: list[TaskTimes]  # as Hadoop timed them


class Record(TypedDict):
    id: str
    round: int
    job: str
    engine: str
    started: float


class Profile(Record):
    """One run of one job."""

    seconds: float  # 0 until it has ended
    predicted_seconds: float | None
    conf: Conf
    counters: dict[str, int]
    tasks: list[TaskProfile]
    details: ProfileDetails


class DecisionDetails(TypedDict, total=False):
    before: Conf
    after: Conf
    chosen: Conf  # all that then differs from the engine's stock conf
    reasons: dict[str, str]
    predicted_before: float
    predicted_after: float
    note: str
    seconds: float
    storing_seconds: float


class Decision(Record):
    action: str  # change, rollback or fallback; or review, which notes a round's tuning time and has no job
    details: DecisionDetails
