"""Opens a round, waiting a little where only retries are left."""

from __future__ import annotations

import json
import math
import time
from typing import NamedTuple

import pyarrow as pa

from crawltune.config import Settings
from crawltune.config.table import QUOTA_SECONDS
from crawltune.engines.context import Context
from crawltune.engines.contract import MAPS
from crawltune.engines.params import Params, Setup
from crawltune.model.files import ListFile
from crawltune.model.profile import Pace
from crawltune.model.run import Run
from crawltune.policy import worth
from crawltune.policy.due import Eligibility, columns_for
from crawltune.stages.generate.contest import SelectParams, Wake
from crawltune.stages.generate.cutoff import GENERATE_CUT
from crawltune.stages.generate.jobs import (
    GENERATE_A,
    GENERATE_B,
    PlannedFile,
    Ranked,
    Selected,
    write_plan,
)
from crawltune.storage.catalog.fetch_lists import urls_by_host
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.tables.pages import DuePart

RETRY_WAIT = 30.0  # how long a run waits for a retry or a paused host when nothing else is due
REDUCERS_PER_PART = 8  # that select among as many URLs as a part of the table holds


class Refiltering(NamedTuple):
    """Whether stored URLs must pass today's filter, and in the form that today's normaliser gives them."""

    filter: bool = True
    normalize: bool = True


def _horizon(run: Run, now: float) -> float:
    return max(run.clock, now + RETRY_WAIT)


def parts_with_work(snapshot: Snapshot, run: Run, settings: Settings, now: float) -> list[DuePart]:
    """Going by the manifest. Past the depth, that mostly counts URLs which lie too deep, so then the rows are read."""
    parts = snapshot.pages.parts_due(run, _horizon(run, now))
    if run.depth is None or run.rounds_done < run.depth:
        return parts
    paths = {path for part in parts for path in part.paths}
    listed = (file for file in snapshot.manifest.tables.webpage if file.path in paths)
    judge = Eligibility(run, settings).judge
    for pages in (rows for file in listed for rows in snapshot.pages.read(file, columns_for(run))):
        if (judge(pages, pa.nulls(len(pages), pa.int64())).available_from <= now + RETRY_WAIT).any():
            return parts
    return []


def _groups(context: Context, parts: list[DuePart], run: Run, room: int | None) -> int:
    """How many reducers select. Several need one more job, which only a large shuffle repays."""
    top_n = run.top_n
    if (room is not None and room < top_n) or run.budget:
        return 1  # who gets the last places is a question across all hosts
    sent = min(sum(part.rows for part in parts), top_n * min(len(parts), int(context.conf("GenerateA")[MAPS])))
    wanted = math.ceil(sent * REDUCERS_PER_PART / context.settings.storage.part_rows)
    return min(wanted, context.engine.resources().cores) if wanted > 1 else 1


def _pace(context: Context, run: Run, room: int | None) -> Pace | None:
    """Evening out makes more rounds, and changes their order. So it is only for a run that will fetch all it finds."""
    is_limited = run.depth is not None or run.rounds is not None or run.budget or room is not None
    if is_limited or context.settings.scope.host_budget or QUOTA_SECONDS in context.settings.given:
        return None
    return context.advisor.pace(run.started)


def _selected(context: Context, params: SelectParams, outputs: list[Selected | Ranked | Wake]) -> Selected | None:
    if not (ranked := [each for each in outputs if isinstance(each, Ranked)]):
        return next((each for each in outputs if isinstance(each, Selected)), None)
    chosen, by_score = [file for each in ranked for file in each.chosen], [f for each in ranked for f in each.by_score]
    return context.submit(GENERATE_CUT, params, [Ranked(sum(each.rows for each in ranked), chosen, by_score)]).outputs[
        0
    ]


def deal(context: Context, setup: Setup, entries: list[PlannedFile], count: int) -> list[ListFile]:
    return sorted(context.submit(GENERATE_B, Params(setup), entries, keys=count).outputs, key=lambda file: file.list)


def _try_round(context: Context, refiltering: Refiltering) -> float | None:
    """Commit a segment if any URL is ready. If none is, return when one will be."""
    manifest = context.writer.manifest
    now = time.time()
    setup = context.setup(manifest.last_round + 1)
    if not (buckets := parts_with_work(context.writer.snapshot, setup.run, context.settings, now)):
        return math.inf
    fetch_conf = context.conf("Fetch")  # the lists' number and makeup are the fetch's to tune
    count = int(fetch_conf[MAPS])
    quota_seconds = float(fetch_conf[QUOTA_SECONDS])
    with context.work_folder() as folder:
        room = context.writer.snapshot.pages.room(context.settings.scope.max_pages)
        groups = _groups(context, buckets, setup.run, room)
        params = SelectParams(
            setup, folder, now, count, quota_seconds, *refiltering, room, _horizon(setup.run, now), groups
        )
        params.pace = _pace(context, setup.run, room)
        kept = setup.run.top_n * (2 if quota_seconds else 1)
        found = context.submit(GENERATE_A, params, buckets, kept=kept, keys=groups)
        outputs = found.outputs
        selected = _selected(context, params, outputs)
        if selected is None:
            return min((each.time for each in outputs if isinstance(each, Wake)), default=math.inf)
        lists = deal(context, setup, selected.files, count)
    segment = Segment(setup.round, setup.run.number, Stage.GENERATED, sum(file.rows for file in lists), lists)
    context.writer.files.publish(segment.host_groups_path, json.dumps(selected.hosts).encode(), replace=True)
    with context.writer.commit() as draft:
        assert draft.run
        draft.segments.append(segment)
        is_short = segment.urls - selected.revisits < found.counters["ready_records"]
        draft.run.is_capped |= segment.urls >= setup.run.top_n or is_short
        if draft.run.budget:
            draft.run.budget.spent += selected.revisits
    context.writer.sweep(f"{segment.folder}/lists", segment.paths)
    return None


def wait_for_retries(context: Context, wake: float) -> None:
    if (wait := wake - time.time()) >= 1:
        context.observer.say(f"generate: only retries are left; waiting {wait:.0f} s")
    # A little longer, so that retries which fall due close together share a round.
    time.sleep(max(0.0, wait) + min(1.0, context.settings.failures.retry_delay / 2))


def generate(context: Context, refiltering: Refiltering) -> Segment | None:
    """The round to fetch next: one that is still open, or a new one. None if nothing is due."""
    while not context.writer.manifest.open_segment:
        wake = _try_round(context, refiltering)
        if wake is not None:
            if wake - time.time() > RETRY_WAIT:
                break
            wait_for_retries(context, wake)
    return context.writer.manifest.open_segment


def release_budget(context: Context) -> bool:
    """Lets what is left of it go to the pages that are worth most. Returns whether there is any."""
    run = context.writer.manifest.run
    if not (run and run.budget) or run.budget.is_released or run.budget.only_due or not worth.allowance(run):
        return False
    with context.writer.commit() as draft:
        assert draft.run
        assert draft.run.budget
        draft.run.budget.is_released = True
    return True


def repartition(context: Context, segment: Segment, count: int) -> None:
    """Spread a round that has not begun to be fetched over another number of lists."""
    files = context.writer.files
    with context.work_folder() as folder:
        write_plan(files, plan := f"{folder}/plan.parquet", urls_by_host(files, segment), count, context.settings, {})
        entries = [PlannedFile(file.path, file.rows, file.bytes, plan) for file in segment.lists]
        lists = deal(context, context.setup(segment.round), entries, count)
    with context.writer.commit() as draft:
        draft.segment(segment.round).lists = lists
    context.writer.sweep(f"{segment.folder}/lists", [file.path for file in lists])
