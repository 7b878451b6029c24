"""GenerateA selects the best URLs that are due; GenerateB deals them into fetch lists, by host."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.config import Settings
from crawltune.engines.contract import COMBINE, Job, Shuffle, Task
from crawltune.engines.packing import pack
from crawltune.engines.params import Params, WorkParams, count_output, tables_of
from crawltune.fetch.politeness.queues import shared_queues
from crawltune.model.files import DataFile, Layer, ListFile, PageFile
from crawltune.model.host import Host
from crawltune.model.profile import HostGroup
from crawltune.model.values import Int32
from crawltune.plugins import PluginError, Scorer, with_optional
from crawltune.policy import due
from crawltune.policy.hosts import enter_run
from crawltune.policy.outages import OutagePolicy
from crawltune.policy.quotas import UNKNOWN_LATENCY
from crawltune.stages.generate.selection import (
    CANDIDATE,
    ORDER,
    RANKED,
    TALLIED,
    Limits,
    Selection,
    Shortlist,
    keep_best,
)
from crawltune.stages.generate.threshold import Threshold
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import segment_folder
from crawltune.storage.fs import Files
from crawltune.storage.records import schema_of, to_records
from crawltune.storage.schemas import FETCH_LIST, HOST, WEBPAGE, buckets_of, part_of
from crawltune.storage.tables.hosts import SMALL_COLUMNS
from crawltune.storage.tables.merging import Mask
from crawltune.storage.tables.pages import DuePart
from crawltune.storage.tables.parts import Sieve
from crawltune.support import batches
from crawltune.urls.domains import domain_of

_COLUMNS = (*due.COLUMNS, "score", "url_hash")
_SIFTED_BY = part_of(WEBPAGE, ("next_fetch_time", "score", "url_hash")).append(
    pa.field("host", pa.dictionary(pa.int32(), pa.string()))
)
_JUDGED_ROWS = 8192  # fewer would not be worth comparing with the shortlist
_SCORER = "scoring.function"
_HOST = part_of(HOST, SMALL_COLUMNS)
_OF_HOST = ("until", "is_suspended", "signs_on", "latency", "delay", "pages")
_LISTED = pa.schema([("list", pa.int32()), *FETCH_LIST])


class SelectParams(WorkParams):
    now: float
    lists: int
    quota_seconds: float
    filters: bool  # whether stored URLs must pass today's filter,
    normalizes: bool  # in the form that today's normaliser gives them
    room: int | None
    horizon: float  # what is due later is of no interest
    groups: int  # of hosts, each of which has a reducer


class _Placement(Struct, gc=False):
    host: str
    list: Int32
    queue: str | None


class PlannedFile(DataFile):
    """The first `rows` of a file of fetch entries, and the file that gives each of their hosts a list."""

    plan: str


class Selected(Struct, tag=True):
    files: list[PlannedFile]
    hosts: list[HostGroup]


class Ranked(Struct, tag=True):
    """What some reducers would choose if there were no others, and what without quotas. Each file is in order."""

    rows: int
    chosen: list[DataFile]
    by_score: list[DataFile]


class Wake(Struct, tag=True):
    """When the first URL that is not ready will be."""

    time: float


_SelectTask = Task[SelectParams, Selected | Ranked | Wake]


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
    )


def _sieve(task: _SelectTask, shortlist: Shortlist) -> Sieve:
    """Passes what may be due and may be chosen, by a few narrow columns."""

    def sieve(rows: pa.Table) -> Mask:
        task.counters["sifted_records"] += len(rows)
        passes = (rows["next_fetch_time"].to_numpy() <= task.params.horizon) | (
            task.params.setup.run.refetch is not None
        )
        if passes.any() and (threshold := _threshold(task, shortlist)):
            is_good = threshold.passes(
                rows["host"].combine_chunks(), 0.0 - rows["score"].to_numpy(), rows["url_hash"].to_numpy()
            )
            task.counters["due_records"] += int((passes & ~is_good).sum())
            passes &= is_good
        return np.asarray(passes)

    return sieve


def _threshold(task: _SelectTask, shortlist: Shortlist) -> Threshold | None:
    """The user's function may put any URL first."""
    return None if task.params.setup.settings.rounds.scorer else shortlist.threshold


def _hopeful(task: _SelectTask, splits: list[DuePart], shortlist: Shortlist) -> Iterator[tuple[int, pa.Table]]:
    """Rows with their bucket. The small layers come first: their threshold often spares reading the large ones."""
    table = tables_of(task).pages
    paths = {path for split in splits for path in split.paths}
    listed = [file for file in task.params.setup.tables.webpage if file.path in paths]

    def rows_of(file: PageFile) -> Iterator[pa.Table]:
        if file.layer == Layer.WHOLE:
            return table.read(file, _COLUMNS)
        if file.best and (threshold := _threshold(task, shortlist)) and threshold.stops(file.best):
            return iter(())
        return table.sift(file, _COLUMNS, _SIFTED_BY, _sieve(task, shortlist))

    for layers in ((Layer.WHOLE, Layer.BEST, Layer.DELTA), (Layer.TRIED, Layer.FRONTIER)):
        for bucket, own in groupby((file for file in listed if file.layer in layers), attrgetter("bucket")):
            for rows in batches.rechunk(chain.from_iterable(map(rows_of, own)), _JUDGED_ROWS):
                yield bucket, rows


def _find_due(task: _SelectTask, splits: list[DuePart]) -> Iterator[pa.Table]:
    params = task.params
    setup = task.params.setup
    eligibility = _eligibility(params)
    shortlist = Shortlist(limits_of(params))
    known_hosts = lru_cache(1)(partial(_known_hosts, task))
    wake = math.inf
    for bucket, pages in _hopeful(task, splits, shortlist):
        task.counters["input_records"] += len(pages)
        known = known_hosts(bucket)
        hosts = known.select(_OF_HOST).take(pc.index_in(pages["host"], known["host"]))
        times = eligibility.judge(pages, hosts["pages"]).available_from
        times = np.maximum(times, pc.fill_null(hosts["until"], 0.0).to_numpy())
        if pc.any(known["is_suspended"]).as_py():
            times = np.where(_is_suspended(pages, hosts), np.inf, times)
        ready = times <= params.now
        wake = float(times[~ready].min(initial=wake))
        task.counters.update(dict.fromkeys(("due_records", "ready_records"), int(ready.sum())))
        contenders = _contenders(pages, hosts, setup.settings).append_column("row", [np.arange(len(pages))])
        contenders = contenders if ready.all() else contenders.filter(ready)
        if setup.settings.rounds.scorer:
            contenders = _scored(task, contenders)
        if task.conf.get(COMBINE, True):
            contenders = shortlist.add(contenders)
        entries = due.entries(pages.take(contenders["row"]), setup.run.forced)
        groups = buckets_of(contenders["host"].combine_chunks(), params.groups)
        yield batches.beside(entries, contenders).append_column("group", groups)
    if math.isfinite(wake):
        task.outputs.append(Wake(wake))


def _keep_best(task: _SelectTask, candidates: pa.Table) -> pa.Table:
    return keep_best(candidates, limits_of(task.params))


def write_plan(files: Files, path: str, taken: Mapping[str, int], lists: int, settings: Settings) -> None:
    queues = shared_queues(sorted(taken), settings.politeness.queue_mode)
    sites = defaultdict(list)
    for host in sorted(taken):
        # A site's robots.txt often redirects to or from www., and only within a list can that keep the other's delay.
        # So it is with a page's scripts, which often ask another host of its domain.
        site = domain_of(host) if settings.rendering.is_on else host.removeprefix("www.")
        sites[queues.get(host) or site].append(host)
    groups = pack(sites.values(), lambda hosts: sum(taken[host] for host in hosts), lists)
    placed = ((host, number) for number, group in enumerate(groups) for hosts in group for host in hosts)
    parquet.write_records(files, path, _Placement, [_Placement(host, n, queues.get(host)) for host, n in placed])


def planned(task: Task[SelectParams, Any], selection: Selection, listed: list[DataFile]) -> Selected:
    """Closes a selection whose URLs lie in these files."""
    plan = f"{task.params.folder}/{task.attempt}-plan.parquet"
    chosen = selection.chosen
    write_plan(task.files, plan, chosen.urls, task.params.lists, task.params.setup.settings)
    task.counters["hosts"] += len(chosen.urls)
    task.findings.update(score_taken=chosen.score, score_put_off=max(0.0, selection.by_score.score - chosen.score))
    return Selected([PlannedFile(file.path, file.rows, file.bytes, plan) for file in listed], selection.host_groups())


def _select(task: _SelectTask, group: int, candidates: Iterator[pa.Table]) -> None:
    selection = Selection(limits_of(task.params), task.scratch)
    path, plain = (f"{task.params.folder}/{task.attempt}-{name}{group}.parquet" for name in ("selected", "by-score"))
    if task.params.groups == 1:
        file = count_output(task, parquet.write(task.files, path, FETCH_LIST, selection.choose(candidates)))
        task.outputs.append(planned(task, selection, [file]))
        return
    with parquet.writing(task.files, plain, part_of(RANKED, dict.fromkeys((*ORDER, *TALLIED)))) as write:
        file = count_output(task, parquet.write(task.files, path, RANKED, selection.choose(candidates, write)))
    task.outputs.append(Ranked(file.rows, [file], [DataFile(plain, selection.by_score.urls.total(), 0)]))


def _assign(task: Task[Params, ListFile], splits: list[PlannedFile]) -> Iterator[pa.Table]:
    for split in splits:
        plan = pa.concat_tables(parquet.read(task.files, split.plan, schema_of(_Placement)))
        for table in parquet.read_start(task.files, split, FETCH_LIST):
            task.counters["input_records"] += len(table)
            yield batches.beside(table, plan.take(pc.index_in(table["host"], plan["host"])))


def _write_list(task: Task[Params, ListFile], number: int, rows: Iterator[pa.Table]) -> None:
    path = f"{segment_folder(task.params.setup.round)}/lists/{number:04d}-{task.attempt}.parquet"
    file = count_output(task, parquet.write(task.files, path, FETCH_LIST, batches.rechunk(rows)))
    task.outputs.append(ListFile(path, file.rows, file.bytes, number))


GENERATE_A = Job("GenerateA", _find_due, Shuffle(CANDIDATE, "group", ORDER, _select, _keep_best))
# Hosts take turns in a list, so a fetch that reads only its start already has work for all of them.
GENERATE_B = Job("GenerateB", _assign, Shuffle(_LISTED, "list", ("turn", "host"), _write_list))
