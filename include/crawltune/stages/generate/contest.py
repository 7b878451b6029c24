"""What GenerateA's maps do: find the URLs that are ready, and keep those that may be among the best."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.config import Settings
from crawltune.engines.contract import COMBINE, Task
from crawltune.engines.params import WorkParams, tables_of
from crawltune.model.files import Layer, PageFile
from crawltune.model.host import Host
from crawltune.model.profile import Pace
from crawltune.plugins import PluginError, Scorer, with_optional
from crawltune.policy import due, worth
from crawltune.policy.hosts import enter_run
from crawltune.policy.outages import OutagePolicy
from crawltune.policy.quotas import UNKNOWN_LATENCY
from crawltune.stages.generate.selection import Limits, Shortlist
from crawltune.stages.generate.threshold import Threshold
from crawltune.storage.records import to_records
from crawltune.storage.schemas import HOST, WEBPAGE, buckets_of, part_of
from crawltune.storage.tables.hosts import SMALL_COLUMNS
from crawltune.storage.tables.pages import DuePart
from crawltune.support import batches
from crawltune.support.columns import Mask, Numbers, replaced

_SIFTED_BY = ("next_fetch_time", "score", "url_hash")
_CODED_HOST = pa.field("host", pa.dictionary(pa.int32(), pa.string()))
_JUDGED_ROWS = 8192  # fewer would not be worth comparing with the shortlist
_BEST_LIKELY = (-1.0, 0)  # a seed's rank. A threshold that stops it is tighter than one from new URLs
_SCORER = "scoring.function"
_HOST = part_of(HOST, SMALL_COLUMNS)
_OF_HOST = ("until", "is_suspended", "signs_on", "latency", "delay", "pages")


class SelectParams(WorkParams):
    now: float
    lists: int
    quota_seconds: float
    filters: bool  # whether stored URLs must pass today's filter,
    normalizes: bool  # in the form that today's normaliser gives them
    room: int | None
    horizon: float  # what is due later is of no interest
    groups: int  # of hosts, each of which has a reducer
    pace: Pace | None = None  # if hosts' queues may be evened out


class Wake(Struct, tag=True):
    """When the first URL that is not ready will be."""

    time: float


_SelectTask = Task[SelectParams, Any]


def _known_hosts(task: _SelectTask, bucket: int) -> pa.Table:
    """A bucket's hosts, with `until` for those that cannot be asked now. An ordinary delay is the fetch's to wait."""
    hosts = batches.gather(tables_of(task).hosts.scan(_HOST.names, [bucket]), _HOST)
    until = np.zeros(len(hosts))
    paused = np.flatnonzero(hosts["paused_until"].to_numpy() > task.params.now)
    for place, host in zip(paused, to_records(Host, hosts.take(paused)), strict=True):
        enter_run(host, task.params.setup.run.number)
        until[place] = max(host.paused_until, host.next_request_time - host.delay)
    outages = OutagePolicy.of(task.params.setup.run, task.params.setup.settings)
    is_suspended = np.zeros(len(hosts), bool)
    troubled = np.flatnonzero(pc.is_valid(hosts["outage"]))
    is_suspended[troubled] = [
        outages.suspended_until(host) is not None for host in to_records(Host, hosts.take(troubled))
    ]
    return hosts.append_column("until", [until]).append_column("is_suspended", [is_suspended])


def _is_suspended(pages: pa.Table, hosts: pa.Table) -> pa.Array:
    """In an outage, only the way back from a sign-on host is open."""
    is_way_back = pc.and_(pc.and_(pages["seed"], pc.is_null(pages["signature"])), pc.is_valid(pages["redirects"]))
    passes = pc.and_(is_way_back, pc.fill_null(hosts["signs_on"], False))
    return pc.and_not(pc.fill_null(hosts["is_suspended"], False), passes)


def _eligibility(params: SelectParams) -> due.Eligibility:
    """The table holds each URL's verdict by the whole of the rules."""
    setup = params.setup
    accepts = None if params.normalizes else partial(setup.rules.still_accepts, rewrite=False)
    judge = accepts if params.filters else lambda *_: True
    return due.Eligibility(setup.run, setup.settings, judge, params.room)


def _contenders(pages: pa.Table, hosts: pa.Table, settings: Settings) -> pa.Table:
    """What the choice among pages depends on. `hosts` has a row for each."""
    room = pa.nulls(len(pages), pa.int64())
    if budget := settings.scope.host_budget:
        room = pc.if_else(due.is_charged(pages), pc.subtract(budget, pc.fill_null(hosts["pages"], 0)), None)
    return pa.table(
        {
            **{name: pages[name] for name in ("url", "host", "url_hash")},
            "rank": pc.subtract(0.0, pages["score"]),
            "room": room,
            "needs_room": due.needs_room(pages) if settings.scope.max_pages else pa.nulls(len(pages), pa.bool_()),
            "latency": pc.fill_null(hosts["latency"], UNKNOWN_LATENCY),
            "delay": pc.max_element_wise(hosts["delay"], settings.politeness.delay),
            "needs_robots": pc.is_null(hosts["latency"]),
            "is_revisit": pa.repeat(False, len(pages)),
        }
    )


def _scored(task: _SelectTask, contenders: pa.Table) -> pa.Table:
    """The user's scorer sets the order of fetching. A URL on which it fails goes by its stored score."""
    (code,) = task.params.setup.settings.code(_SCORER)
    scorer: Scorer = with_optional(code, "score")

    def rank(url: str, score: float) -> float:
        try:
            if not math.isfinite(priority := float(scorer(url, score))):
                raise ValueError(f"it returned {priority}")
        except Exception as error:
            task.warn((failure := PluginError.of(code, error)).summary, f"{url} ({failure.detail})")
            priority = score
        return 0.0 - priority

    ranks = [rank(url, -old) for url, old in batches.rows(contenders.select(["url", "rank"]))]
    return batches.with_columns(contenders, rank=pa.array(ranks, pa.float64()))


def limits_of(params: SelectParams) -> Limits:
    settings = params.setup.settings
    return Limits(
        params.setup.run.top_n,
        settings.rounds.host_cap,
        params.quota_seconds,
        settings.scope.host_budget > 0,
        params.room,
        worth.allowance(params.setup.run),
    )


class Contest:
    """One map's. The revisits of a budget compete among themselves, by their worth, and all other URLs by score."""

    def __init__(self, task: _SelectTask) -> None:
        self._task = task
        self._run = task.params.setup.run
        self._settings = task.params.setup.settings
        self._eligibility = _eligibility(task.params)
        limits = limits_of(task.params)
        self._by_score, self._by_worth = Shortlist(limits.of_others), Shortlist(limits.of_revisits)
        self._may_fill_round = limits.go_by_rank and (limits.revisits or 0) >= limits.top_n
        self._known_hosts = lru_cache(1)(partial(_known_hosts, task))
        self._wake = math.inf

    def _threshold(self, shortlist: Shortlist) -> Threshold | None:
        """The user's function may put any URL first. Revisits that fill a round set the bar for all URLs."""
        if self._settings.rounds.scorer:
            return None
        if self._may_fill_round and (of_revisits := self._by_worth.threshold) and of_revisits.stops(_BEST_LIKELY):
            return of_revisits
        return shortlist.threshold

    def _beats(self, rows: pa.Table, ranks: Numbers, threshold: Threshold) -> Mask:
        return threshold.passes(rows["host"].combine_chunks(), ranks, rows["url_hash"].to_numpy())

    def _sieve(self, rows: pa.Table) -> Mask:
        """Passes what may be due and may be chosen, by a few narrow columns."""
        self._task.counters["sifted_records"] += len(rows)
        passes = (rows["next_fetch_time"].to_numpy() <= self._task.params.horizon) | (self._run.refetch is not None)
        if passes.any() and (threshold := self._threshold(self._by_score)):
            is_good = self._beats(rows, 0.0 - rows["score"].to_numpy(), threshold)
            self._task.counters["due_records"] += int((passes & ~is_good).sum())
            passes &= is_good
        return np.asarray(passes)

    def _sieve_within_budget(self, rows: pa.Table) -> Mask:
        schedule = self._eligibility.schedule
        if threshold := self._threshold(self._by_worth):
            passes = self._beats(rows, 0.0 - worth.priorities(rows, self._run, schedule), threshold)
        else:
            passes = worth.is_wanted(rows, self._run, schedule)
        is_revisit = worth.is_revisit(rows)
        return passes if is_revisit.all() else np.where(is_revisit, passes, self._sieve(rows))

    def _rows_of(self, file: PageFile) -> Iterator[pa.Table]:
        table = tables_of(self._task).pages
        columns = (*due.COLUMNS, "score", "url_hash")
        if file.layer == Layer.WHOLE:
            return table.read(file, due.columns_for(self._run, columns))
        if self._run.budget and not file.only_waits:
            by = part_of(WEBPAGE, due.columns_for(self._run, _SIFTED_BY)).append(_CODED_HOST)
            return table.sift(file, due.columns_for(self._run, columns), by, self._sieve_within_budget)
        if file.best and (threshold := self._threshold(self._by_score)) and threshold.stops(file.best):
            return iter(())
        by = part_of(WEBPAGE, _SIFTED_BY).append(_CODED_HOST)
        return table.sift(file, due.columns_for(self._run, columns), by, self._sieve)

    def _hopeful(self, splits: list[DuePart]) -> Iterator[tuple[int, pa.Table]]:
        """Rows with their bucket. The small layers come first: their threshold often spares reading the large ones."""
        paths = {path for split in splits for path in split.paths}
        listed = [file for file in self._task.params.setup.tables.webpage if file.path in paths]
        for layers in ((Layer.WHOLE, Layer.BEST, Layer.DELTA), (Layer.TRIED, Layer.FRONTIER)):
            for bucket, own in groupby((file for file in listed if file.layer in layers), attrgetter("bucket")):
                for rows in batches.rechunk(chain.from_iterable(map(self._rows_of, own)), _JUDGED_ROWS):
                    yield bucket, rows

    def _ready(self, bucket: int, pages: pa.Table) -> pa.Table:
        """As contenders, each with its `row` among the pages."""
        known = self._known_hosts(bucket)
        hosts = known.select(_OF_HOST).take(pc.index_in(pages["host"], known["host"]))
        times = self._eligibility.judge(pages, hosts["pages"]).available_from
        times = np.maximum(times, pc.fill_null(hosts["until"], 0.0).to_numpy())
        if pc.any(known["is_suspended"]).as_py():
            times = np.where(_is_suspended(pages, hosts), np.inf, times)
        ready = times <= self._task.params.now
        self._wake = float(times[~ready].min(initial=self._wake))
        contenders = _contenders(pages, hosts, self._settings).append_column("row", [np.arange(len(pages))])
        contenders = contenders if ready.all() else contenders.filter(ready)
        return _scored(self._task, contenders) if self._settings.rounds.scorer else contenders

    def _by_their_worth(self, contenders: pa.Table, pages: pa.Table) -> pa.Table:
        """What the user's scorer gives a stored page is its weight."""
        pages = pages.select(worth.COLUMNS).take(contenders["row"])
        weights = 0.0 - contenders["rank"].to_numpy() if self._settings.rounds.scorer else 1.0
        ranks = 0.0 - worth.priorities(pages, self._run, self._eligibility.schedule, weights)
        return replaced(contenders, worth.is_revisit(pages), rank=ranks, is_revisit=True)

    def _shortlisted(self, contenders: pa.Table) -> pa.Table:
        if not self._run.budget:
            return self._by_score.add(contenders)
        is_revisit = contenders["is_revisit"]
        revisits, others = contenders.filter(is_revisit), contenders.filter(pc.invert(is_revisit))
        return pa.concat_tables([self._by_worth.add(revisits), self._by_score.add(others)])

    def candidates(self, splits: list[DuePart]) -> Iterator[pa.Table]:
        task = self._task
        for bucket, pages in self._hopeful(splits):
            contenders = self._ready(bucket, pages)
            task.counters.update(input_records=len(pages), due_records=len(contenders))
            if self._run.budget:
                contenders = self._by_their_worth(contenders, pages)
            task.counters["ready_records"] += len(contenders) - (pc.sum(contenders["is_revisit"]).as_py() or 0)
            if task.conf.get(COMBINE, True):
                contenders = self._shortlisted(contenders)
            entries = due.entries(pages.take(contenders["row"]), self._run.forced)
            groups = buckets_of(contenders["host"].combine_chunks(), task.params.groups)
            yield batches.beside(entries, contenders).append_column("group", groups)
        if math.isfinite(self._wake):
            task.outputs.append(Wake(self._wake))
