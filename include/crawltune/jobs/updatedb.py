"""UpdateDB: shuffles a round's outcomes and links by bucket, and merges them with the buckets that they touch."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.contract import Job, JobResult, Json, Shuffle, Task
from crawltune.jobs.context import Context, settings_of
from crawltune.jobs.merge import UPDATE, Row, merge_hosts, merge_pages, sum_links, table_params, table_workload
from crawltune.policy.hosts import Host
from crawltune.policy.opic import as_shares
from crawltune.policy.outcomes import Outcome
from crawltune.policy.schedule import Schedule
from crawltune.policy.transitions import EVENT_COLUMNS, after_fetch, after_note, after_reparse
from crawltune.store import parquet
from crawltune.store.manifest import FileEntry, Segment, Stage
from crawltune.store.schemas import HOST, PARSED, buckets_of, url_buckets

PAGES_AT_ONCE = 2048
_EVENT = [name for name in EVENT_COLUMNS if name in PARSED.names]


def _events(pages: pa.Table, path: str, first_row: int, buckets: int) -> pa.Table:
    rows = enumerate(pages.select(_EVENT).to_pylist(), first_row)
    events = [json.dumps({**row, "text_file": path, "text_row": number}) for number, row in rows]
    return pa.table(
        {"bucket": buckets_of(pages["host"].combine_chunks(), buckets), "url": pages["url"], "event": events}
    )


def _links(pages: pa.Table, buckets: int) -> pa.Table:
    outlinks = pages["outlinks"].combine_chunks()
    counts = pc.max_element_wise(pc.list_value_length(outlinks), 1)
    is_redirect = pc.equal(pages["outcome"], Outcome.REDIRECT.value)
    by_page = pa.table(
        {
            "share": as_shares(pc.divide(pages["cash_passed"], counts)),
            "hops": pc.add(pages["hops"], pa.scalar(1, pa.int32())),
            "seed": pc.and_(pages["seed"], is_redirect),  # a seed's redirect target is a seed in its place
        }
    )
    targets = outlinks.flatten()
    links = by_page.take(pc.list_parent_indices(outlinks)).append_column("url", targets)
    return links.append_column("bucket", url_buckets(targets, buckets))


def _notes(pages: pa.Table, buckets: int) -> pa.Table:
    notes = pages["notes"].combine_chunks()
    texts = notes.flatten()
    urls = pa.array([json.loads(text)["url"] for text in texts.to_pylist()], pa.string())
    hops = pc.add(pages["hops"], pa.scalar(1, pa.int32())).take(pc.list_parent_indices(notes))
    return pa.table({"bucket": url_buckets(urls, buckets), "url": urls, "hops": hops, "event": texts})


def _read_updates(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    columns, buckets = ("url", "host", "seed", "hops", "outlinks", "notes", *_EVENT), task.params["buckets"]
    for split in splits:
        first_row = 0
        for pages in parquet.read(task.files, split["path"], PARSED, columns, PAGES_AT_ONCE):
            task.counters["input_records"] += len(pages)
            yield _events(pages, split["path"], first_row, buckets)
            yield _links(pages, buckets)
            yield _notes(pages, buckets)
            first_row += len(pages)


def _combine(_: Task, updates: pa.Table) -> pa.Table:
    is_event = pc.is_valid(updates["event"])
    links = sum_links(updates.filter(pc.invert(is_event)), ["bucket", "url"])
    return pa.concat_tables([updates.filter(is_event), batches.conform(links, UPDATE)])


def _visited_hosts(task: Task, bucket: int) -> dict[str, Host]:
    hosts = {}
    for path in task.params["visited"]:
        for table in parquet.read(task.files, path, HOST):
            ours = pc.equal(buckets_of(table["host"].combine_chunks(), task.params["buckets"]), bucket)
            hosts.update({row["host"]: Host.from_row(row) for row in table.filter(ours).to_pylist()})
    return hosts


def _merge(task: Task, bucket: int, updates: Iterator[pa.Table]) -> None:
    schedule, run = Schedule.from_settings(settings_of(task), task.params["interval"]), task.params["run"]

    def apply(page: Row, event: Row, is_new: bool) -> Row:
        if "outcome" in event and task.params["reparsed_at"]:
            return after_reparse(page, event, task.params["reparsed_at"])
        if "outcome" in event:
            return after_fetch(page, event, run, schedule)
        return after_note(page, event, run, task.params["due_from"], is_new=is_new)

    redirected_to = merge_pages(task, bucket, updates, apply)
    merge_hosts(task, bucket, _visited_hosts(task, bucket), {host: {"in_scope": True} for host in redirected_to})


UPDATE_DB = Job("UpdateDB", _read_updates, Shuffle(UPDATE, "bucket", ("url",), _merge, _combine))


def _submit(context: Context, number: int, parsed: list[FileEntry], params: Json) -> JobResult:
    manifest = context.writer.manifest
    assert manifest.run
    params = {**table_params(manifest), "due_from": manifest.run.due_from, "visited": [], "reparsed_at": None} | params
    emitted = sum(entry["rows"] + entry["outlinks"] for entry in parsed)
    return context.submit(UPDATE_DB, number, parsed, params, emitted=emitted, **table_workload(manifest))


def apply_reparsed(context: Context, segments: list[Segment]) -> int:
    """Returns the number of new URLs."""
    parsed = [entry for segment in segments for entry in segment.reparsed]
    result = _submit(context, segments[-1].round, parsed, {"reparsed_at": time.time()})
    with context.writer.commit() as draft:
        draft.replace(result.outputs)
        for done in (draft.segment(segment.round) for segment in segments):
            done.earlier_parsed += done.parsed
            done.stage, done.parsed, done.reparsed = Stage.APPLIED, done.reparsed, []
    return result.counters["new_urls"]


def updatedb(context: Context, segment: Segment) -> int:
    """Returns the number of new URLs."""
    result = _submit(context, segment.round, segment.parsed, {"visited": [entry["path"] for entry in segment.hosts]})
    with context.writer.commit() as draft:
        assert draft.run
        draft.replace(result.outputs)
        draft.segment(segment.round).stage = Stage.APPLIED
        draft.run.rounds_done += 1
    return result.counters["new_urls"]
