"""Merges updates into one bucket of the `webpage` and `host` tables. InjectB and UpdateDB both reduce with it."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawltune import batches
from crawltune.engines.contract import Json, Task
from crawltune.jobs.context import settings_of
from crawltune.policy import due
from crawltune.policy.hosts import Host
from crawltune.policy.opic import SHARE
from crawltune.policy.outcomes import Status
from crawltune.store import parquet
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import HOST, WEBPAGE, hosts_of, text_hash

SLICE_ROWS = 1000  # stretches of unchanged rows are not even copied, if they are this long on average
_SIDES = ("left", "right")

Row = dict[str, Any]
# A record is a link to `url`, with a share of cash, or an event that befell it, as JSON.
# fmt: off
UPDATE = pa.schema([
    ("bucket", pa.int32()), ("url", pa.string()),
    ("share", SHARE), ("hops", pa.int32()), ("seed", pa.bool_()), ("event", pa.string()),
])
# fmt: on
# Called with a row, its event, and whether the row is new.
Apply = Callable[[Row, Row, bool], Row]


def table_params(manifest: Manifest) -> Json:
    return {"webpage": manifest.by_bucket("webpage"), "host": manifest.by_bucket("host")}


def table_workload(manifest: Manifest) -> Json:
    """An update most likely touches the buckets that are in use."""
    return {"keys": len(manifest.tables["webpage"]) or manifest.buckets, "table_records": manifest.statuses.total()}


def sum_links(updates: pa.Table, keys: list[str]) -> pa.Table:
    sums = updates.group_by(keys, use_threads=False).aggregate([("share", "sum"), ("hops", "min"), ("seed", "any")])
    return sums.rename_columns({"share_sum": "share", "hops_min": "hops", "seed_any": "seed"})


def _new_rows(urls: pa.Array, defaults: Row) -> pa.Table:
    columns = {
        name: pa.repeat(pa.scalar(value, WEBPAGE.field(name).type), len(urls)) for name, value in defaults.items()
    }
    hashes = pa.array(map(text_hash, urls.to_pylist()), pa.int64())
    return batches.conform(pa.table({**columns, "url": urls, "host": hosts_of(urls), "url_hash": hashes}), WEBPAGE)


def _with_events(pages: pa.Table, updates: pa.Table, known: int, apply: Apply) -> pa.Table:
    """Rows from `known` on are new. Only rows with an event pass through Python."""
    events = updates.filter(pc.is_valid(updates["event"]))
    if not len(events):
        return pages
    places = pc.index_in(events["url"], pages["url"]).to_pylist()
    rows = dict(zip(places, pages.take(places).to_pylist(), strict=True))
    # Tries go by their time and other events come last, in one order, so that a URL ends the same on every engine.
    texts = sorted(zip(places, events["event"].to_pylist(), strict=True))
    decoded = [(place, json.loads(text)) for place, text in texts]
    for place, event in sorted(decoded, key=lambda pair: pair[1].get("time", math.inf)):
        rows[place] = apply(rows[place], event, place >= known)
    order = np.arange(len(pages))
    order[list(rows)] = np.arange(len(pages), len(pages) + len(rows))
    return pa.concat_tables([pages, pa.Table.from_pylist(list(rows.values()), WEBPAGE)]).take(order)


def _with_links(pages: pa.Table, links: pa.Table) -> pa.Table:
    received = links.take(pc.index_in(pages["url"], links["url"]))
    # By way of text, which rounds correctly: 0.25 stays 0.25.
    cash = pc.fill_null(received["share"].cast(pa.string()).cast(pa.float64()), 0.0)
    for name, column in (
        ("score", pc.add(pages["score"], cash)),
        ("cash", pc.max_element_wise(pc.add(pages["cash"], cash), 0.0)),
        ("hops", pc.min_element_wise(pages["hops"], received["hops"])),
        ("seed", pc.or_(pages["seed"], pc.fill_null(received["seed"], False))),
    ):
        pages = pages.set_column(WEBPAGE.get_field_index(name), name, column)
    return pages


def _spliced(old: pa.Table, rows: pa.Table, places: NDArray[np.int64], is_new: NDArray[np.bool_]) -> pa.Table:
    """`old` with each of the sorted `rows` at its place: before the row that is there if it is new, else instead."""
    order = np.arange(len(old))
    numbers = np.arange(len(old), len(old) + len(rows))
    order[places[~is_new]] = numbers[~is_new]
    order = np.insert(order, places[is_new], numbers[is_new])
    both, starts = pa.concat_tables([old, rows]), [0, *(np.flatnonzero(np.diff(order) != 1) + 1).tolist()]
    if len(starts) * SLICE_ROWS > len(order):
        return both.take(order)
    return pa.concat_tables(both.slice(order[start], end - start) for start, end in pairwise([*starts, len(order)]))


def merged(old: pa.Table, updates: pa.Table, defaults: Row, apply: Apply) -> pa.Table:
    """`old` with the updates for its range of URLs, still sorted. Rows without an update are only copied."""
    if not len(updates):
        return old
    links = batches.sort(sum_links(updates, ["url"]), ["url"])
    urls = links["url"].combine_chunks()
    places, ends = (pc.search_sorted(old["url"], urls, side=side).to_numpy().astype(np.int64) for side in _SIDES)
    is_new = places == ends
    known = old.take(places[~is_new])
    pages = pa.concat_tables([known, _new_rows(urls.filter(is_new), defaults)])
    pages = _with_links(_with_events(pages, updates, len(known), apply), links)
    return _spliced(old, pages.take(pc.index_in(urls, pages["url"])), places, is_new)


class _Statistics:
    """What the manifest says of a file, so that `status` reads none, and generate only those with work."""

    def __init__(self, run: int) -> None:
        self._run, self._statuses = run, Counter[str]()
        self._due = self._due_in_run = math.inf

    def add(self, pages: pa.Table) -> pa.Table:
        self._statuses.update({row["values"]: row["counts"] for row in pc.value_counts(pages["status"]).to_pylist()})
        times = pages["next_fetch_time"].to_numpy()
        self._due = float(times.min(initial=self._due))
        self._due_in_run = float(times[due.is_open(pages, self._run)].min(initial=self._due_in_run))
        return pages

    def as_json(self) -> Json:
        in_run = self._due_in_run if math.isfinite(self._due_in_run) else None
        return {"statuses": dict(self._statuses), "due": self._due, "run": self._run, "due_in_run": in_run}


def _old(task: Task, table: str, schema: pa.Schema, bucket: int) -> Iterator[pa.Table]:
    path = task.params[table].get(str(bucket))
    return parquet.read(task.files, path, schema) if path else iter(())


def write_bucket(task: Task, table: str, schema: pa.Schema, bucket: int, rows: Iterator[pa.Table]) -> Json:
    entry = parquet.write(task.files, f"{table}/{bucket:05d}-{task.attempt}.parquet", schema, batches.rechunk(rows))
    task.counters["output_records"] += entry["rows"]
    task.counters["output_bytes"] += entry["bytes"]
    return {"table": table, "bucket": bucket, **entry}


def write_pages(task: Task, bucket: int, pages: Iterator[pa.Table]) -> None:
    statistics = _Statistics(task.params["run"])
    entry = write_bucket(task, "webpage", WEBPAGE, bucket, map(statistics.add, pages))
    task.outputs.append(entry | statistics.as_json())


def merge_pages(task: Task, bucket: int, updates: Iterator[pa.Table], apply: Apply) -> set[str]:
    """Write the bucket's next `webpage` file. Returns the hosts of the updates that mark a seed."""
    defaults = {
        **dict.fromkeys(("score", "cash", "tries", "failed_runs"), 0),
        "status": Status.UNFETCHED.value,
        "seed": False,
        "next_fetch_time": task.params["due_from"],
        "fetch_interval": settings_of(task)["db.fetch.interval.default"],
    }
    seed_hosts = set[str]()

    def pages() -> Iterator[pa.Table]:
        for old, new in batches.align(_old(task, "webpage", WEBPAGE, bucket), WEBPAGE, updates, UPDATE, "url"):
            seed_hosts.update(hosts_of(new["url"].filter(new["seed"]).combine_chunks()).unique().to_pylist())
            result = merged(old, new, defaults, apply)
            task.counters["table_records_read"] += len(old)
            task.counters["new_urls"] += len(result) - len(old)
            yield result

    write_pages(task, bucket, pages())
    return seed_hosts


def merge_hosts(task: Task, bucket: int, visited: dict[str, Host], marks: dict[str, Row]) -> None:
    """Write the bucket's next `host` file: `visited` replaces rows, then `marks` sets columns."""
    names = sorted(visited.keys() | marks.keys())
    if not names:
        return
    touched = pa.table({"host": names})

    def hosts() -> Iterator[pa.Table]:
        for old, new in batches.align(_old(task, "host", HOST, bucket), HOST, [touched], touched.schema, "host"):
            is_touched = pc.is_in(old["host"], new["host"])
            stored = {row["host"]: Host.from_row(row) for row in old.filter(is_touched).to_pylist()}
            rows = [
                (visited.get(name) or stored.get(name) or Host(name)).to_row() | marks.get(name, {})
                for name in new["host"].to_pylist()
            ]
            _keep_marks(rows, stored)
            yield pa.concat_tables([old.filter(pc.invert(is_touched)), pa.Table.from_pylist(rows, HOST)]).sort_by(
                "host"
            )

    task.outputs.append(write_bucket(task, "host", HOST, bucket, hosts()))


def _keep_marks(rows: list[Row], stored: dict[str, Host]) -> None:
    """An inject may have marked a host after the fetch read it."""
    for row in rows:
        if before := stored.get(row["host"]):
            row.update(seed=row["seed"] or before.seed, in_scope=row["in_scope"] or before.in_scope)
