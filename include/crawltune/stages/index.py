"""Index, which `sync` runs too. A map compares a bucket with what a destination was last sent; a reduce adds content.

The driver hands the documents to the destination, and only then commits what was sent.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.config.selectors import selectors_for
from crawltune.deliver.content import Contents, copies_in
from crawltune.deliver.index.destinations import make_destination
from crawltune.deliver.index.sending import Prepared, content_json, send
from crawltune.deliver.sync.target import Target
from crawltune.engines.context import Context
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.params import WorkParams, count_output, tables_of
from crawltune.errors import CrawlError
from crawltune.model.document import Wanted
from crawltune.model.files import DataFile
from crawltune.model.page import LIVE, Page
from crawltune.model.parsed import CONTENT_COLUMNS
from crawltune.model.values import Time
from crawltune.parse.reading import HTML_TYPES, PDF
from crawltune.plugins import Destination
from crawltune.policy.documents import is_document
from crawltune.storage import parquet
from crawltune.storage.catalog.manifest import IndexState
from crawltune.storage.fs import Files
from crawltune.storage.records import schema_of, to_records, to_table
from crawltune.storage.schemas import LINK, SENT, SENT_FOLDER, WEBPAGE, Sent, part_of
from crawltune.storage.tables.buckets import Bucket
from crawltune.support import batches
from crawltune.support.words import counted

MAX_ANCHORS = 50  # the commonest distinct ones
_DELETE = ""  # the key of documents that need no text
_READ_IN_FORMAT_1 = (*HTML_TYPES, PDF, "text/plain")
_ROWS = 16_384
_REFUSED = -1  # a version that no page has
_NAMED = 20  # the documents that a warning names
# fmt: off
_PAGE = part_of(WEBPAGE, (
    "url", "host", "content_type", "fetch_time", "metadata", "text_file", "text_row",
    "status", "signature", "score", "duplicate_of", "noindex", "sitemap", "asset", "parse_time", "content_signature",
    "warc_file", "warc_offset", "canonical", "rejected", "change_time",
))
# fmt: on
_ANCHOR = part_of(LINK, ("url", "anchor"))


class _Pending(Struct, gc=False):
    """A document without its text."""

    url: str
    text_file: str | None = _DELETE
    text_row: int | None = 0
    host: str | None = None
    content_type: str | None = None
    fetch_time: Time | None = None
    metadata: str | None = None
    anchors: str = "[]"  # JSON, since a shuffle carries no lists
    digest: str | None = None
    boost: float | None = None
    warc_file: str | None = None
    warc_offset: int | None = None
    canonical: str | None = None  # if that page is indexed


class Needs(Struct, frozen=True):
    """What a destination takes of a page, beside its main text."""

    anchors: bool = True
    markdown: bool = False
    whole: bool = False  # its whole text and its structured data


class _Params(WorkParams):
    needs: Needs
    state: IndexState
    everything: bool


class _SentFile(Struct, tag=True):
    bucket: int
    path: str


class _Documents(DataFile, tag=True):
    """For the destination."""


_Task = Task[_Params, _SentFile | _Documents]


def _checksum(value: object) -> int:
    return zlib.crc32(repr(value).encode())


def _anchors(links: pa.Table) -> dict[str, list[str]]:
    counts = links.filter(pc.field("anchor") != "").group_by(["url", "anchor"]).aggregate([("anchor", "count")])
    ranked = counts.sort_by([("anchor_count", "descending"), ("anchor", "ascending")])
    lists = ranked.group_by("url", use_threads=False).aggregate([("anchor", "list")])
    kept = pc.list_slice(lists["anchor_list"], 0, MAX_ANCHORS)
    return dict(zip(lists["url"].to_pylist(), kept.to_pylist(), strict=True))


def _compare(
    params: _Params, contents: Contents, pages: pa.Table, old: pa.Table, links: pa.Table
) -> tuple[list[_Pending], list[Sent]]:
    """What must be sent for these pages, and what the index will then hold."""
    sent = {each.url: each for each in to_records(Sent, old)}
    anchors = _anchors(links)
    power = params.setup.settings.index.score_power
    pending, indexed = [], []
    for page in to_records(Page, pages.filter(pc.is_valid(pages["signature"]))):
        before = sent.get(page.url)
        texts = anchors.get(page.url, [])
        if not is_document(page):
            if before or params.state.unsure:
                pending.append(_Pending(page.url))
            continue
        if not page.text_file:  # its copy was lost, and the index keeps what it has until the page is fetched
            indexed += [before] if before else []
            continue
        version: tuple[object, ...] = (page.content_signature or page.signature, page.metadata, page.parse_time)
        if page.content_type not in _READ_IN_FORMAT_1:
            version += ("read",)  # so that an office file which was sent without its text is sent again
        if any(selectors := selectors_for(params.setup.given, page.host)):
            version += (*selectors,)
        if params.needs.markdown:  # a body that returns is read with the template of its day
            version += (page.change_time,)
        if canonical := contents.canonical_of(page):
            version += (canonical.content_signature or canonical.signature,)
        now = Sent(page.url, _checksum(version), list(map(_checksum, texts)))
        # A new score, or the loss of an anchor, would have every recrawl send most pages.
        is_known = before and before.version == now.version and set(before.anchors).issuperset(now.anchors)
        if before and is_known and not params.everything:
            indexed.append(before)
        else:
            own = (page.url, page.text_file, page.text_row, page.host, page.content_type, page.fetch_time)
            copy = (page.warc_file, page.warc_offset, canonical.url if canonical else None)
            pending.append(_Pending(*own, page.metadata, json.dumps(texts), page.signature, page.score**power, *copy))
            indexed.append(now)
    pending += map(_Pending, sorted(sent.keys() - set(pages["url"].to_pylist())))  # they were removed
    return pending, indexed


def _pieces(task: _Task, bucket: int) -> Iterator[tuple[pa.Table, ...]]:
    """The bucket's pages, with what was sent and the inlinks for the same range of URLs."""
    tables = tables_of(task)
    path = task.params.state.sent.get(str(bucket))
    streams = [
        (tables.pages.tried(_PAGE.names, [bucket], _ROWS), _PAGE),
        (parquet.read(task.files, path, SENT, rows=_ROWS) if path else iter(()), SENT),
        (tables.links.scan(_ANCHOR.names, [bucket] * task.params.needs.anchors, _ROWS), _ANCHOR),
    ]
    return batches.align_all(streams, "url")


def _find_changes(task: _Task, splits: list[Bucket]) -> Iterator[pa.Table]:
    contents = Contents(tables_of(task), task.params.setup.settings, sandboxed=False)
    for split in splits:
        task.counters["input_records"] += split.rows
        path = f"{SENT_FOLDER}/{split.bucket:05d}-{task.attempt}.parquet"
        with parquet.writing(task.files, path, SENT) as write:
            for pieces in _pieces(task, split.bucket):
                pending, indexed = _compare(task.params, contents, *pieces)
                write(to_table(Sent, indexed))
                yield to_table(_Pending, pending)
        task.outputs.append(_SentFile(split.bucket, path))


def _documents(task: _Task, contents: Contents, rows: pa.Table) -> pa.Table:
    """A page whose content agrees with its canonical page's is deleted, so that the index holds the two as one."""
    needs = task.params.needs
    wanted = Wanted(markdown=needs.markdown, structured=needs.whole)
    made, digests = [], rows["digest"].to_pylist()
    for number, (page, copy) in enumerate(copies_in(rows)):
        content = contents.of(page, copy, wanted)
        if contents.repeats_canonical(page, content):
            digests[number] = None
        content.text = content.text if needs.whole or not any(content.lines) else None
        content.markdown = content.markdown or ""
        made.append(content_json(content))
    task.counters["deletes"] += digests.count(None)
    return batches.beside(
        rows, pa.table({"content": pa.array(made, pa.string()), "digest": pa.array(digests, pa.string())})
    )


def _write_documents(task: _Task, _: str, pending: Iterator[pa.Table]) -> None:
    tables = tables_of(task)
    with closing(Contents(tables, task.params.setup.settings, sandboxed=task.is_retry)) as contents:
        rows = tables.texts.join_sorted(pending, CONTENT_COLUMNS)
        documents = (_documents(task, contents, each) for each in rows)
        path = f"{task.params.folder}/{task.attempt}-{len(task.outputs)}.parquet"
        file = count_output(task, parquet.write(task.files, path, schema_of(Prepared), documents))
    task.outputs.append(_Documents(file.path, file.rows, file.bytes))


INDEX = Job("Index", _find_changes, Shuffle(schema_of(_Pending), "text_file", ("text_row",), _write_documents))


def _checkpoint(sent: dict[str, str]) -> str:
    return hashlib.sha256(repr(sorted(sent.items())).encode()).hexdigest()


def _note_refusals(files: Files, paths: Collection[str], urls: Collection[str]) -> None:
    """So that they are sent again next time. They stay on record, since the index may hold an earlier copy."""
    refused = pa.array(urls, pa.string())
    for path in paths:
        if any(pc.any(pc.is_in(rows["url"], refused)).as_py() for rows in parquet.read(files, path, SENT, ["url"])):
            with parquet.writing(files, f"{path}.part", SENT) as write:
                for rows in parquet.read(files, path, SENT):
                    versions = pc.if_else(pc.is_in(rows["url"], refused), _REFUSED, rows["version"])
                    write(batches.with_columns(rows, version=versions))
            files.rename(f"{path}.part", path)  # no commit names it yet


def _listed(reasons: dict[str, str]) -> str:
    lines = [f"{url}: {reason}" for url, reason in sorted(reasons.items())[:_NAMED]]
    more = [f"and {len(reasons) - _NAMED:,} more"] if len(reasons) > _NAMED else []
    return "".join(f"\n  {line}" for line in lines + more)


def _warnings(command: str, name: str, refused: dict[str, str], set_aside: dict[str, str]) -> Iterator[str]:
    if set_aside:
        count = counted(len(set_aside), "document")
        yield f"Warning: {name} holds values of {count} only as text, in `unmapped`:{_listed(set_aside)}"
    if refused:
        count = counted(len(refused), "document")
        yield f"Warning: {name} refused {count}, which the next `{command}` offers again:{_listed(refused)}"


def _deliver(context: Context, command: str, destination: Destination, needs: Needs, *, everything: bool) -> str:
    """Sends all that the destination lacks, and returns how much that was."""
    files = context.writer.files
    manifest = context.writer.manifest
    name = destination.name
    known = manifest.indexes.get(name, IndexState())
    is_empty = destination.open(_checkpoint(known.sent))
    state = IndexState({} if is_empty else known.sent, not is_empty and (everything or known.unsure))
    with context.writer.commit() as draft:
        draft.indexes[name] = IndexState(state.sent, unsure=True)
    with context.work_folder() as folder:
        params = _Params(context.setup(manifest.last_round), folder, needs, state, everything)
        done = context.submit(INDEX, params, context.writer.snapshot.pages.buckets)
        now_sent = {str(each.bucket): each.path for each in done.outputs if isinstance(each, _SentFile)}
        parts = [each for each in done.outputs if isinstance(each, _Documents)]
        tables = (rows for part in parts for rows in parquet.read(files, part.path, schema_of(Prepared), rows=256))
        prepared = (row for rows in tables for row in to_records(Prepared, rows))
        refused = send(destination, prepared, context.settings.index.batch_size)
        destination.commit(_checkpoint(now_sent))
    deleted = done.counters["deletes"]
    sent = sum(part.rows for part in parts) - deleted - len(refused)
    if (is_empty or not state.sent) and not sent and len(refused) > 1:
        advice = " Check its schema:" if command == "index" and context.settings.index.url else ""
        raise CrawlError(f"{name} refused every document.{advice}{_listed(refused)}")
    if refused:
        _note_refusals(files, now_sent.values(), list(refused))
    with context.writer.commit() as draft:
        draft.indexes[name] = IndexState(now_sent, unsure=False)
    context.writer.sweep(SENT_FOLDER, [path for each in draft.indexes.values() for path in each.sent.values()])
    for warning in _warnings(command, name, refused, getattr(destination, "set_aside", {})):
        context.observer.say(warning)
    return f"{sent:,} sent to {name}, {deleted:,} deleted" + (f", {len(refused):,} refused" if refused else "")


def index(context: Context, *, everything: bool) -> None:
    destination = make_destination(context.writer.files, context.writer.manifest.id, context.settings)
    is_own = bool(context.settings.index.destination)  # the built-in ones take the main text alone
    counts = _deliver(context, "index", destination, Needs(markdown=is_own, whole=is_own), everything=everything)
    context.observer.say(f"index: {counts}")


def sync(context: Context, target: Target) -> None:
    from crawltune.deliver.sync.claims import Source
    from crawltune.deliver.sync.writer import TableWriter

    pages, manifest = context.writer.snapshot.pages, context.writer.manifest
    seed = next((url.as_py() for rows in pages.tried(("url", "seed")) for url in rows.filter(rows["seed"])["url"]), "")

    def is_seed(url: str) -> bool:
        return not url or bool((page := pages.get(url)) and page.seed)

    has_pages = any(manifest.statuses[status] for status in LIVE)
    source = Source(manifest.id, context.writer.files.location, seed, is_seed, has_pages)
    with closing(TableWriter(target, source, context.observer.say)) as tables:
        _deliver(context, "sync", tables, Needs(anchors=False, markdown=True), everything=False)
    context.observer.say(f"sync: {tables.summary}")
