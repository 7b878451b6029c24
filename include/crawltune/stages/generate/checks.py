"""Opens a round of link checks. It is fetched as any other round, and costs the run none of its rounds."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.engines.contract import MAPS
from crawltune.model.fetching import FetchEntry
from crawltune.policy.quotas import UNKNOWN_LATENCY, host_groups
from crawltune.stages.generate.jobs import PlannedFile, write_plan
from crawltune.stages.generate.rounds import deal, wait_for_retries
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.records import to_table
from crawltune.storage.schemas import FETCH_LIST
from crawltune.support import batches


def first_due(snapshot: Snapshot) -> float | None:
    times = (pc.min(rows["due"]).as_py() for rows in snapshot.checks.scan(["due"]))
    return min((each for each in times if each is not None), default=None)


def _entries(snapshot: Snapshot, most: int, taken: Counter[str]) -> Iterator[pa.Table]:
    """As an asset, a URL is not rendered and not charged to its host's budget."""
    now = time.time()
    for rows in snapshot.checks.scan(("url", "host", "tries", "due")):
        entries = []
        for url, host, tries, _ in batches.rows(rows.filter(pc.field("due") <= now).slice(0, most - taken.total())):
            entries.append(FetchEntry(url, host, tries=tries, host_rank=taken[host], asset=True))
            taken[host] += 1
        yield to_table(FetchEntry, entries)


def generate_checks(context: Context) -> Segment | None:
    """None if every check is done."""
    writer = context.writer
    if (wake := first_due(writer.snapshot)) is None:
        return None
    while wake > time.time():
        wait_for_retries(context, wake)
    setup = context.setup(writer.manifest.last_round + 1)
    count = int(context.conf("Fetch")[MAPS])
    taken = Counter[str]()
    with context.work_folder() as folder:
        entries = _entries(writer.snapshot, setup.run.top_n, taken)
        file = parquet.write(writer.files, f"{folder}/checks.parquet", FETCH_LIST, entries)
        write_plan(writer.files, plan := f"{folder}/plan.parquet", taken, count, context.settings, {})
        lists = deal(context, setup, [PlannedFile(file.path, file.rows, file.bytes, plan)], count)
    segment = Segment(setup.round, setup.run.number, Stage.GENERATED, file.rows, lists, is_check=True)
    delay = context.settings.politeness.delay
    groups = host_groups((urls, urls, UNKNOWN_LATENCY, delay, True) for urls in taken.values())
    writer.files.publish(segment.host_groups_path, json.dumps(groups).encode(), replace=True)
    with writer.commit() as draft:
        draft.segments.append(segment)
    writer.sweep(f"{segment.folder}/lists", segment.paths)
    return writer.manifest.open_segment
