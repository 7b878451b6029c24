"""A run: what it is asked to do, how far it is, and how it ended."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from crawltune.model.fetching import Outcome
from crawltune.model.freshness import Forecast
from crawltune.model.values import DAY, Value

Interval = tuple[float, float]  # the start and end of a scheduled run's data interval
STEP_BY_STEP = "generate"  # the name of a run of one round, made with the stages' own commands
ASSET_ROUNDS = 8  # enough for styles that import styles, with redirects and retries


class Budget(Struct):
    """What `--revisit` allows a run, and how far that is spent."""

    most: int
    longest: float  # a page that has waited so long goes before those that are worth more
    seeds_first: bool  # there is enough for all of them
    only_due: bool = False  # the run repeats one that ended minutes ago
    spent: int = 0
    is_released: bool = False  # lists and sitemaps have had their turn, so the rest may go by worth


class Run(Struct):
    """One `crawl` command or one chain of DAG runs, however often it is interrupted."""

    number: int
    name: str
    started: float
    add_days: float = 0.0
    depth: int | None = None
    top_n: int = 0
    rounds_done: int = 0
    finished: bool = False
    refetch: str | None = None  # a pattern for URLs that count as due
    interval: Interval | None = None
    limits: dict[str, Value] = {}  # the settings that explain its waits
    changes_from: float | None = None  # when an earlier run began that was interrupted, or had the same interval
    rounds: int | None = None  # the most
    free_rounds: int = 0  # those of `rounds_done` that only followed up on earlier ones
    is_capped: bool = False  # a round could not take all that was ready
    revalidates: bool = False  # what `refetch` makes due is downloaded only if it has changed
    revisit: int | None = None
    budget: Budget | None = None
    period: float = DAY  # since the clock of the run before it
    replays: bool = False  # its `add_days` goes beyond that run's, so its clock counts as the present

    @property
    def clock(self) -> float:
        """What was due by this time is fetched."""
        return self.interval[1] if self.interval else self.started + self.add_days * DAY

    @property
    def present(self) -> float:
        """A backfill's clock lies in the past, but what it sees is today's."""
        return max(self.clock, self.started)

    @property
    def ahead(self) -> float:
        """By how much its visits are dated later than they were made."""
        return self.present - self.started

    @property
    def due_from(self) -> float:
        """When the URLs that it injects or finds count as due."""
        return min(self.started, self.interval[0] if self.interval else self.clock)

    @property
    def forced(self) -> str | None:
        """A pattern for the URLs that are downloaded whole, whatever the server says of them."""
        return None if self.revalidates else self.refetch

    @property
    def checks_links(self) -> bool:
        return bool(self.limits.get("fetcher.check.links")) and self.name != STEP_BY_STEP

    @property
    def changes_since(self) -> float:
        return self.changes_from or self.started

    @property
    def has_used_rounds(self) -> bool:
        return self.rounds is not None and self.rounds_done >= self.rounds

    @property
    def has_used_depth(self) -> bool:
        """While every round takes all that is ready, only retries and redirects can make them outnumber the depth."""
        return self.depth is not None and self.is_capped and self.rounds_done - self.free_rounds >= self.depth

    @property
    def has_rounds_left(self) -> bool:
        """Beyond its rounds, it still fetches the assets of the pages that it has."""
        has_assets = self.limits.get("fetcher.assets") and self.name != STEP_BY_STEP
        return self.rounds is None or self.rounds_done < self.rounds + (ASSET_ROUNDS if has_assets else 0)

    @property
    def rounds_left(self) -> int | None:
        """Apart from those for retries, redirects and assets. None: as many as it needs."""
        limits = (self.rounds, self.depth and self.depth + self.free_rounds)
        return min((max(0, limit - self.rounds_done) for limit in limits if limit), default=None)

    def repeated(self, now: float) -> Run:
        """The plain run that would follow it at that time."""
        return Run(
            self.number + 1, self.name, now, depth=self.depth, top_n=self.top_n, limits=self.limits, rounds=self.rounds
        )


@dataclass(frozen=True)
class Request:
    """What a run is asked to do. An unfinished run is taken up again by an equal request."""

    depth: int | None
    top_n: int
    add_days: float = 0.0
    name: str = ""
    refetch: str | None = None  # a pattern for URLs that are fetched whether due or not
    interval: Interval | None = None  # its end is the run's clock
    rounds: int | None = None
    revalidates: bool = False
    revisit: int | None = None
    names_budget: bool = False  # `revisit` was given, and is not just stored

    @property
    def of_run(self) -> dict[str, Any]:
        """The fields that a Run keeps."""
        return {name: value for name, value in vars(self).items() if name != "names_budget"}

    def is_that_of(self, run: Run) -> bool:
        """Whoever asks: a command, or another chain of DAG runs."""
        is_alike = all(getattr(run, name) == value for name, value in self.of_run.items() if name != "name")
        return is_alike and (self.name == STEP_BY_STEP) == (run.name == STEP_BY_STEP)


class Problem(NamedTuple):
    error: str
    urls: int
    example: str


class Outage(NamedTuple):
    host: str
    reason: str
    since: float
    paused_until: float | None  # if it has asked not to be called
    is_confirmed: bool
    is_partial: bool = False  # all its pages are still asked for


class CheckCounts(NamedTuple):
    checked: int  # URLs, the broken ones included
    broken: int
    unchecked: int


@dataclass
class RunResult:
    """How a run ended. The command line, the API and Airflow all go by it."""

    rounds: int
    seconds: float
    every_request_failed: bool
    next_due: float | None  # of the URLs that are not left out
    ended: float
    beyond_depth: int = 0  # URLs that are unfetched because they lie too deep,
    beyond_rounds: int = 0  # and because the run had no round left
    outcomes: Counter[Outcome] = field(default_factory=Counter)  # how each URL that it tried stands now
    changes: Counter[str] = field(default_factory=Counter)  # new, changed and gone
    problems: list[Problem] = field(default_factory=list)  # the commonest first
    pauses: dict[str, float] = field(default_factory=dict)  # hosts that asked not to be called, and until when
    stopped: dict[str, str] = field(default_factory=dict)  # hosts that it gave up, and why, unless a problem says that
    outages: list[Outage] = field(default_factory=list)
    held: Counter[str] = field(default_factory=Counter)  # URLs that are held back, by their pattern
    left_out: list[Problem] = field(default_factory=list)  # by scope, filters and limits; the commonest first
    has_more_left_out: bool = False  # than were counted
    number: int = 1
    pages: int = 0  # that the crawl holds
    not_due: int = 0  # those of them that the run did not check
    rendered: int = 0  # those of them that went through a browser,
    shells: Problem | None = None  # and those that did not, and look empty
    assets: int = 0  # that it holds besides
    side_changes: int = 0  # those of `changes` that are of noindex pages or duplicates
    site_changes: dict[str, str] = field(default_factory=dict)  # by host, a line that its template has gained
    emptied: list[str] = field(default_factory=list)  # `drop` settings that leave pages no main content
    unmatched: dict[str, int] = field(default_factory=dict)  # `keep` settings that fit none of so many pages
    links: CheckCounts | None = None  # if it checked them
    has_budget: bool = False
    forecast: Forecast | None = None  # if it revisited pages
    rejected_seeds: int = 0
    rejects: list[str] = field(default_factory=list)  # the first of those

    @property
    def checked(self) -> int:
        """The URLs that gave an answer which counts."""
        return sum(count for outcome, count in self.outcomes.items() if outcome not in (Outcome.RETRY, Outcome.BLOCKED))

    @property
    def unconfirmed_outages(self) -> list[Outage]:
        """The outages that are not yet confirmed."""
        return [day for day in self.outages if not day.is_confirmed]

    @property
    def failure(self) -> str | None:
        """Why the run counts as failed, if it does. Nobody reads the log of a green run."""
        if self.every_request_failed and (day := next(iter(self.unconfirmed_outages), None)):
            return f"Every request of this run failed. {day.host} is in an outage ({day.reason}); its pages are kept."
        if self.every_request_failed:
            return f"Every request of this run failed.{self._commonest}"
        return None if self.pages or self.beyond_rounds else f"The crawl holds no page.{self._commonest}"

    @property
    def _commonest(self) -> str:
        for host, error in self.stopped.items():
            return f" {host} was given up: {error}"
        reasons = (self.problems or self.left_out)[:1]
        return "".join(f" The commonest reason: {each.error}, at {each.example}" for each in reasons)
