"""GenerateA selects the best URLs that are due; GenerateB deals them into fetch lists, by host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.config import Settings
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.packing import pack
from crawltune.engines.params import Params, count_output
from crawltune.fetch.politeness.queues import shared_queues
from crawltune.model.files import DataFile, ListFile
from crawltune.model.profile import HostGroup
from crawltune.model.values import Int32
from crawltune.stages.generate.contest import Contest, SelectParams, Wake, limits_of
from crawltune.stages.generate.selection import (
    CANDIDATE,
    ORDER,
    RANKED,
    TALLIED,
    Selection,
    keep_best,
)
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import segment_folder
from crawltune.storage.fs import Files
from crawltune.storage.records import schema_of
from crawltune.storage.schemas import FETCH_LIST, part_of
from crawltune.storage.tables.pages import DuePart
from crawltune.support import batches
from crawltune.urls.domains import domain_of

_LISTED = pa.schema([("list", pa.int32()), *FETCH_LIST])


class _Placement(Struct, gc=False):
    host: str
    list: Int32
    queue: str | None
    urls: int


class PlannedFile(DataFile):
    """The first `rows` of a file of fetch entries, and the file that gives each of their hosts a list."""

    plan: str
    is_evened: bool = False  # it holds more URLs of some hosts than the plan gives them


class Selected(Struct, tag=True):
    files: list[PlannedFile]
    hosts: list[HostGroup]
    revisits: int  # that count against a budget


class Ranked(Struct, tag=True):
    """What some reducers would choose if there were no others, and what without quotas. Each file is in order."""

    rows: int
    chosen: list[DataFile]
    by_score: list[DataFile]


_SelectTask = Task[SelectParams, Selected | Ranked | Wake]


def _find_due(task: _SelectTask, splits: list[DuePart]) -> Iterator[pa.Table]:
    return Contest(task).candidates(splits)


def _keep_best(task: _SelectTask, candidates: pa.Table) -> pa.Table:
    return keep_best(candidates, limits_of(task.params))


def write_plan(
    files: Files, path: str, taken: Mapping[str, int], lists: int, settings: Settings, latencies: Mapping[str, float]
) -> None:
    queues = shared_queues(sorted(taken), settings.politeness.queue_mode)
    sites = defaultdict(list)
    for host in sorted(taken):
        # A site's robots.txt often redirects to or from www., and only within a list can that keep the other's delay.
        # So it is with a page's scripts, which often ask another host of its domain.
        site = domain_of(host) if settings.rendering.is_on else host.removeprefix("www.")
        sites[queues.get(host) or site].append(host)
    groups = pack(sites.values(), lambda hosts: sum(taken[host] for host in hosts), lists)
    if settings.rendering.is_on:  # the slowest hosts are those that need a browser, which the first tasks have
        groups.sort(key=lambda group: -max(latencies.get(host, 0.0) for hosts in group for host in hosts))
    placed = ((host, number) for number, group in enumerate(groups) for hosts in group for host in hosts)
    rows = [_Placement(host, number, queues.get(host), taken[host]) for host, number in placed]
    parquet.write_records(files, path, _Placement, rows)


def planned(task: Task[SelectParams, Any], selection: Selection, listed: list[DataFile]) -> Selected:
    """Closes a selection whose URLs lie in these files."""
    plan = f"{task.params.folder}/{task.attempt}-plan.parquet"
    chosen = selection.chosen
    write_plan(task.files, plan, chosen.urls, task.params.lists, task.params.setup.settings, selection.latencies)
    task.counters["hosts"] += len(chosen.urls)
    task.findings.update(score_taken=chosen.score, score_put_off=max(0.0, selection.by_score.score - chosen.score))
    is_evened = chosen.urls.total() < sum(file.rows for file in listed)
    files = [PlannedFile(file.path, file.rows, file.bytes, plan, is_evened) for file in listed]
    return Selected(files, selection.host_groups(), selection.revisits)


def _select(task: _SelectTask, group: int, candidates: Iterator[pa.Table]) -> None:
    selection = Selection(limits_of(task.params), task.scratch)
    path, plain = (f"{task.params.folder}/{task.attempt}-{name}{group}.parquet" for name in ("selected", "by-score"))
    if task.params.groups == 1:
        file = count_output(task, parquet.write(task.files, path, FETCH_LIST, selection.choose(candidates)))
        if task.params.pace and file.rows < task.params.setup.run.top_n:
            selection.even_out(task.params.pace, task.params.setup.run.rounds_done)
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
            rows = batches.beside(table, plan.take(pc.index_in(table["host"], plan["host"])))
            yield rows.filter(pc.less(rows["turn"], rows["urls"])) if split.is_evened else rows


def _write_list(task: Task[Params, ListFile], number: int, rows: Iterator[pa.Table]) -> None:
    path = f"{segment_folder(task.params.setup.round)}/lists/{number:04d}-{task.attempt}.parquet"
    file = count_output(task, parquet.write(task.files, path, FETCH_LIST, batches.rechunk(rows)))
    task.outputs.append(ListFile(path, file.rows, file.bytes, number))


GENERATE_A = Job("GenerateA", _find_due, Shuffle(CANDIDATE, "group", ORDER, _select, _keep_best))
# Hosts take turns in a list, so a fetch that reads only its start already has work for all of them.
GENERATE_B = Job("GenerateB", _assign, Shuffle(_LISTED, "list", ("turn", "host"), _write_list))
