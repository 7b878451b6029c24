"""Inject. InjectA normalises and filters the seeds; InjectB merges them into the tables."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from itertools import count, islice

import pyarrow as pa

from crawltune.engines.contract import Job, Json, Shuffle, Task
from crawltune.jobs.context import Context, rules_of, settings_of
from crawltune.jobs.merge import UPDATE, Row, merge_hosts, merge_pages, table_params, table_workload
from crawltune.jobs.seedlist import LISTED_REJECTS, SeedList, listing, rejection
from crawltune.store import parquet
from crawltune.store.schemas import bucket_of
from crawltune.urls.normalize import RejectedError, host_of
from crawltune.urls.seeds import parse_seed

LINES_PER_SPLIT = 50_000
_LINES = pa.schema([("place", pa.string()), ("line", pa.string()), ("cells", pa.string()), ("fault", pa.string())])


def _admit(task: Task, splits: list[Json]) -> None:
    rules = rules_of(task)
    for split in splits:
        rows, rejects = [], []
        for number, line in enumerate(parquet.read_rows(task.files, split["path"], _LINES), split["first"]):
            task.counters["input_records"] += 1
            try:
                seed = parse_seed(line["line"], rules, line["cells"] and json.loads(line["cells"]), line["fault"])
            except RejectedError as reason:
                rejects.append(rejection(line["place"], line["line"], reason))
                continue
            # A URL's events are applied in the order of their text, so the first line that names it comes first.
            event = {"line": f"{number:012d}", "score": seed.score, "interval": seed.interval, "fields": seed.metadata}
            event["fixed"] = seed.is_fixed or None
            bucket = bucket_of(host_of(seed.url), task.params["buckets"])
            rows.append({"bucket": bucket, "url": seed.url, "hops": 0, "seed": True, "event": json.dumps(event)})
        path = f"{task.params['folder']}/seeds-{split['first']}-{task.attempt}.parquet"
        entry = parquet.write(task.files, path, UPDATE, [pa.Table.from_pylist(rows, UPDATE)])
        task.counters.update(output_records=len(rows), output_bytes=entry["bytes"], rejected=len(rejects))
        task.outputs.append({**entry, "first": split["first"], "rejects": rejects[:LISTED_REJECTS]})


def _read_seeds(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    for split in splits:
        task.counters["input_records"] += split["rows"]
        yield from parquet.read(task.files, split["path"], UPDATE)


def _merge_seeds(task: Task, bucket: int, seeds: Iterator[pa.Table]) -> None:
    default_score = settings_of(task)["db.score.injected"]

    def apply(page: Row, seed: Row, is_new: bool) -> Row:
        if not is_new or page["seed"]:
            return page  # a known URL stays as it is, so injecting twice pays nothing twice
        score = default_score if seed["score"] is None else seed["score"]
        interval = page["fetch_interval"] if seed["interval"] is None else seed["interval"]
        metadata = json.dumps(seed["fields"], ensure_ascii=False) if seed["fields"] else None
        schedule = {"fetch_interval": interval, "fixed_interval": seed["fixed"]}
        return {**page, **schedule, "seed": True, "score": score, "cash": score, "metadata": metadata}

    hosts = merge_pages(task, bucket, seeds, apply)
    merge_hosts(task, bucket, {}, {host: {"seed": True, "in_scope": True} for host in hosts})


INJECT_A = Job("InjectA", _admit)
INJECT_B = Job("InjectB", _read_seeds, Shuffle(UPDATE, "bucket", ("url",), _merge_seeds))


def _upload(context: Context, seeds: SeedList, folder: str) -> Iterator[Json]:
    lines = iter(seeds)
    for first in count(0, LINES_PER_SPLIT):
        rows = [
            {
                "place": place,
                "line": line.text,
                "cells": json.dumps(line.cells) if line.cells else None,
                "fault": line.fault,
            }
            for place, line in islice(lines, LINES_PER_SPLIT)
        ]
        if not rows:
            return
        path = f"{folder}/lines-{first}.parquet"
        yield {"first": first} | parquet.write(context.writer.files, path, _LINES, [pa.Table.from_pylist(rows, _LINES)])


def inject(context: Context, seeds: SeedList) -> None:
    manifest = context.writer.manifest
    number = manifest.open_segment.round if manifest.open_segment else manifest.last_round + 1
    run = manifest.run
    due_from = run.due_from if run and not run.finished else round(time.time() - 0.001, 3)
    with context.work_folder() as folder:
        admitted = context.submit(INJECT_A, number, list(_upload(context, seeds, folder)), {"folder": folder})
        outputs = sorted(admitted.outputs, key=lambda output: output["first"])
        rejects = [line for output in outputs for line in output.pop("rejects")]
        result = context.submit(
            INJECT_B, number, outputs, {**table_params(manifest), "due_from": due_from}, **table_workload(manifest)
        )
    with context.writer.commit() as draft:
        draft.replace(result.outputs)
        draft.note_rules(context.rules.digest)
    accepted, rejected = admitted.counters["output_records"], admitted.counters["rejected"]
    message = f"inject: {accepted:,} seeds, {result.counters['new_urls']:,} of them new"
    context.observer.say(message + (f"; {rejected:,} rejected:{listing(rejects, rejected)}" if rejected else ""))
