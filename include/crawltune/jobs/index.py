"""Index. A map compares a bucket with what the index was last sent; a reduce adds the text, a parse file at a time.

The driver hands the documents to the writer, and only then commits what was sent.
"""

from __future__ import annotations

import json
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.contract import Job, Json, Shuffle, Task
from crawltune.indexing.documents import DOCUMENT, MAX_ANCHORS
from crawltune.indexing.writers import make_writer
from crawltune.jobs.context import Context, settings_of
from crawltune.policy.outcomes import LIVE
from crawltune.store import parquet
from crawltune.store.schemas import LINK, PARSED, WEBPAGE

SENT_FOLDER = "indexed"
_DELETE = ""  # the key of documents that need no text
# What an index holds of a page. `anchors` are checksums.
SENT = pa.schema([("url", pa.string()), ("version", pa.int64()), ("anchors", pa.list_(pa.int64()))])
_FROM_TEXT = pa.schema([PARSED.field(name) for name in ("title", "text", "language", "fields")])
_FROM_TABLE = ("url", "host", "content_type", "fetch_time", "metadata", "text_file", "text_row")
_PENDING = pa.schema(
    [*map(WEBPAGE.field, _FROM_TABLE), ("anchors", pa.string()), DOCUMENT.field("digest"), DOCUMENT.field("boost")]
)
_PAGE = pa.schema(
    map(
        WEBPAGE.field,
        (*_FROM_TABLE, "status", "signature", "score", "duplicate_of", "noindex", "sitemap", "parse_time"),
    )
)

Row = dict[str, Any]


def _checksum(value: object) -> int:
    return zlib.crc32(repr(value).encode())


def _anchors(links: pa.Table) -> dict[str, list[str]]:
    counts = links.filter(pc.field("anchor") != "").group_by(["url", "anchor"]).aggregate([("anchor", "count")])
    ranked = counts.sort_by([("anchor_count", "descending"), ("anchor", "ascending")])
    lists = ranked.group_by("url", use_threads=False).aggregate([("anchor", "list")])
    kept = pc.list_slice(lists["anchor_list"], 0, MAX_ANCHORS)
    return dict(zip(lists["url"].to_pylist(), kept.to_pylist(), strict=True))


def _is_wanted(page: Row) -> bool:
    return page["status"] in LIVE and not (page["duplicate_of"] or page["noindex"] or page["sitemap"])


def _compare(task: Task, pages: pa.Table, old: pa.Table, links: pa.Table) -> tuple[list[Row], list[Row]]:
    """What must be sent for these pages, and what the index will then hold."""
    sent, anchors = {row["url"]: row for row in old.to_pylist()}, _anchors(links)
    pending, held, power = [], [], settings_of(task)["indexer.score.power"]
    for page in pages.filter(pc.is_valid(pages["signature"])).to_pylist():
        url, before = page["url"], sent.get(page["url"])
        if not _is_wanted(page):
            if before or task.params["unsure"]:
                pending.append({"url": url, "text_file": _DELETE, "text_row": 0})
            continue
        version = _checksum((page["signature"], page["metadata"], page["parse_time"]))
        now = {"url": url, "version": version, "anchors": [_checksum(each) for each in anchors.get(url, ())]}
        # A new score, or the loss of an anchor, would have every recrawl send most pages.
        if before and before["version"] == version and set(before["anchors"]).issuperset(now["anchors"]):
            held.append(before)
        else:
            more = {
                "anchors": json.dumps(anchors.get(url, [])),
                "digest": page["signature"],
                "boost": page["score"] ** power,
            }
            pending.append(page | more)
            held.append(now)
    return pending, held


def _pieces(task: Task, split: Json) -> Iterator[tuple[pa.Table, ...]]:
    """The bucket's pages, with what was sent and the inlinks for the same range of URLs."""

    def read(name: str, schema: pa.Schema) -> Iterator[pa.Table]:
        return parquet.read(task.files, split[name], schema, rows=16_384) if split[name] else iter(())

    links = pa.schema([LINK.field("url"), LINK.field("anchor")])
    yield from batches.align_all(
        [(read("path", _PAGE), _PAGE), (read("sent", SENT), SENT), (read("links", links), links)], "url"
    )


def _find_changes(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    for split in splits:
        task.counters["input_records"] += split["rows"]
        path = f"{SENT_FOLDER}/{split['bucket']:05d}-{task.attempt}.parquet"
        with parquet.writing(task.files, path, SENT) as write:
            for pieces in _pieces(task, split):
                pending, held = _compare(task, *pieces)
                write(pa.Table.from_pylist(held, SENT))
                yield pa.Table.from_pylist(pending, _PENDING)
        task.outputs.append({"sent": path, "bucket": split["bucket"]})


def _with_text(task: Task, path: str, pending: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for pages in pending:
        if path == _DELETE:
            yield pages.select(["url"])
            continue
        done = 0
        for texts in parquet.pick(task.files, path, _FROM_TEXT, pages["text_row"].to_pylist()):
            own, done = pages.slice(done, len(texts)), done + len(texts)
            columns = {name: table[name] for table in (own, texts) for name in table.schema.names}
            yield pa.table(columns | {"anchors": [json.loads(each) for each in own["anchors"].to_pylist()]})


def _write_documents(task: Task, path: str, pending: Iterator[pa.Table]) -> None:
    name = f"{task.params['folder']}/{task.attempt}-{len(task.outputs)}.parquet"
    entry = parquet.write(task.files, name, DOCUMENT, _with_text(task, path, pending))
    task.counters.update(output_records=entry["rows"], output_bytes=entry["bytes"])
    task.outputs.append(entry | {"action": "deleted" if path == _DELETE else "sent"})


INDEX = Job("Index", _find_changes, Shuffle(_PENDING, "text_file", ("text_row",), _write_documents))


def index(context: Context, *, everything: bool) -> None:
    files, manifest = context.writer.files, context.writer.manifest
    writer = make_writer(files, manifest.id, context.settings)
    is_empty, known = writer.open(), manifest.indexes.get(writer.target, {})
    # After a failure, the index may hold pages that are on no record.
    unsure = not is_empty and (everything or known.get("unsure", True))
    sent = {} if is_empty or everything else known.get("sent", {})
    with context.writer.commit() as draft:
        draft.indexes[writer.target] = {"sent": sent, "unsure": True}
    links = manifest.by_bucket("link")
    splits = [
        {name: entry[name] for name in ("path", "bucket", "rows", "bytes")}
        | {"sent": sent.get(str(entry["bucket"])), "links": links.get(str(entry["bucket"]))}
        for entry in manifest.tables["webpage"]
    ]
    with context.work_folder() as folder:
        outputs = context.submit(INDEX, manifest.last_round, splits, {"folder": folder, "unsure": unsure}).outputs
        parts, counts = [each for each in outputs if "action" in each], Counter[str]()
        tables = (table for part in parts for table in parquet.read(files, part["path"], DOCUMENT, rows=256))
        writer.write(document for table in tables for document in table.to_pylist())
    with context.writer.commit() as draft:
        now_sent = {str(each["bucket"]): each["sent"] for each in outputs if "sent" in each}
        draft.indexes[writer.target] = {"sent": now_sent, "unsure": False}
    context.writer.sweep(SENT_FOLDER, [path for state in draft.indexes.values() for path in state["sent"].values()])
    for part in parts:
        counts[part["action"]] += part["rows"]
    context.observer.say(f"index: {counts['sent']:,} sent to {writer.target}, {counts['deleted']:,} deleted")
