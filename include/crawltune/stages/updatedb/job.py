"""UpdateDB: shuffles a round's outcomes and links by bucket, and merges them with the buckets that they touch."""

from __future__ import annotations

import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context, Done
from crawltune.engines.contract import Job, Shuffle, Task
from crawltune.engines.params import Params, count_output, count_written, tables_of
from crawltune.model.files import BucketFile, DataFile, Layer, ParsedFile, TableFiles
from crawltune.model.host import Host
from crawltune.model.page import Page, Status
from crawltune.model.parsed import FetchEvent, Note
from crawltune.policy import hints, lists, opic
from crawltune.policy.distances import with_hops
from crawltune.policy.schedule import FIRST_GONE_WAIT, Schedule
from crawltune.policy.transitions import after_fetch, after_note, after_reparse
from crawltune.policy.traps import Traps, held_by
from crawltune.policy.visits import with_new_seeds, with_visits
from crawltune.stages.updatedb.traps import find_traps
from crawltune.storage import parquet
from crawltune.storage.archive.older import with_failure_kind
from crawltune.storage.catalog.fetch_lists import only_follows_up
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.records import schema_of, to_records, to_table
from crawltune.storage.schemas import HOST, PARSED, buckets_of, url_buckets, url_hash_of
from crawltune.storage.tables.merging import Mask
from crawltune.support import batches
from crawltune.urls.normalize import host_of

# The `bucket` of an update becomes the key of its part. The hosts of a bucket with several parts have a key below 0.
# An update is a link to `url`, or an event: an attempt, which has an `outcome`, or else a note.
# `held` is the pattern of a link that leads further into a trap; any other new link `frees` it.
# `finder` tells on which page a new URL was found.
# fmt: off
_LINK = pa.schema({
    "bucket": pa.int32(), "url": pa.string(), "share": opic.SHARE, "hops": pa.int32(), "seed": pa.bool_(),
    "held": pa.string(), "frees": pa.bool_(), "finder": pa.int64(),
})
# fmt: on
_SUMS = {"share": "sum", "hops": "min", "seed": "any", "held": "min", "frees": "any", "finder": "min"}
UPDATE = pa.unify_schemas([_LINK, pa.schema({"is_event": pa.bool_()}), schema_of(FetchEvent), schema_of(Note)])
_READ = ["host", "seed", "hops", "outlinks", "notes", "refetch"]
_READ += [name for name in FetchEvent.__struct_fields__ if name in PARSED.names]
# Attempts go by their time and notes come last, in one order, so that a URL ends the same on every engine.
_EVENT_ORDER = ("time", "text_file", "text_row", "modified", "redirects", "sitemap")
_TELLS_OF_HOST = pc.field("in_scope").is_valid() | pc.field("home").is_valid()
_SET_BACK = 60  # seconds. A time that lies further ahead shows that the clock was set back while the round was open
_read_note = msgspec.json.Decoder(Note).decode


class _UpdateParams(Params):
    now: float = msgspec.field(default_factory=time.time)
    visited: list[DataFile] = []  # the hosts, as the round's fetch left them
    reparsed_at: float | None = None
    traps: Traps = Traps([], [], [])
    rebuilt: list[int] = []  # only these buckets


_Task = Task[_UpdateParams, TableFiles]


def _as_events(rows: pa.Table, buckets: pa.Array) -> pa.Table:
    return rows.append_column("bucket", buckets).append_column("is_event", pa.repeat(True, len(rows)))


def _attempts(pages: pa.Table, buckets: int) -> pa.Table:
    return _as_events(pages.select(FetchEvent.__struct_fields__), buckets_of(pages["host"].combine_chunks(), buckets))


def _held(pages: pa.Table, redundant: set[str], exhausted: set[str], untried: set[str]) -> pa.Array:
    """For each outlink. A redirect's target takes the place of a URL that was let through."""
    patterns: list[str | None] = []
    for url, target, outlinks in batches.rows(pages.select(["url", "redirect_to", "outlinks"])):
        is_redundant = url in redundant and not target
        patterns += [held_by(url, link, exhausted, untried) if is_redundant else None for link in outlinks or ()]
    return pa.array(patterns, pa.string())


def _links(pages: pa.Table, buckets: int, redundant: set[str], exhausted: set[str], untried: set[str]) -> pa.Table:
    outlinks = pages["outlinks"].combine_chunks()
    counts = pc.max_element_wise(pc.list_value_length(outlinks), 1)
    is_redirect = pc.is_valid(pages["redirect_to"])
    by_page = pa.table(
        {
            "share": opic.as_shares(pc.divide(pages["cash_passed"], counts)),
            "hops": pc.add(pages["hops"], pc.invert(is_redirect).cast(pa.int32())),
            "seed": pc.and_(pages["seed"], is_redirect),  # a seed's redirect target is a seed in its place
            "frees": pc.invert(pc.fill_null(pages["same_content"], False)),
            "finder": lists.finder_keys(url_hash_of(pages["url"]), pages["hops"], pages["refetch"]),
        }
    )
    targets = outlinks.flatten()
    links = by_page.take(pc.list_parent_indices(outlinks)).append_column("url", targets)
    if redundant:
        held = _held(pages, redundant, exhausted, untried)
        links = batches.with_columns(links, frees=pc.and_(links["frees"], pc.is_null(held))).append_column("held", held)
    return links.append_column("bucket", url_buckets(targets, buckets))


def _notes(pages: pa.Table, buckets: int) -> pa.Table:
    stored = pages["notes"].combine_chunks()
    notes = to_table(Note, list(map(_read_note, stored.flatten().to_pylist())))
    hops = pc.add(pages["hops"].take(pc.list_parent_indices(stored)), pc.is_null(notes["redirects"]).cast(pa.int32()))
    return _as_events(notes.append_column("hops", hops), url_buckets(notes["url"].combine_chunks(), buckets))


def _for_hosts(updates: pa.Table, divided: list[int]) -> pa.Table:
    """What the hosts of these buckets must learn from some events: that there were any, and the notes on them."""
    own = updates.filter(pc.is_in(updates["bucket"], pa.array(divided, pa.int32())))
    needed = pc.or_(pc.is_valid(own["in_scope"]), pc.is_valid(own["home"])).to_numpy(zero_copy_only=False).copy()
    needed[np.unique(own["bucket"].to_numpy(), return_index=True)[1]] = True
    own = own.filter(needed)
    return batches.with_columns(own, bucket=pc.bit_wise_not(own["bucket"]))


def _read_updates(task: _Task, splits: list[ParsedFile]) -> Iterator[pa.Table]:
    table = tables_of(task).pages
    for updates in _updates(task, splits):
        if table.divided and "is_event" in updates.schema.names:
            yield _for_hosts(batches.conform(updates, UPDATE), table.divided)
        yield batches.with_columns(updates, bucket=table.keys_of(updates)) if table.divided else updates


def _updates(task: _Task, splits: list[ParsedFile]) -> Iterator[pa.Table]:
    texts = tables_of(task).texts
    buckets = task.params.setup.buckets
    redundant, exhausted, untried = map(set, task.params.traps)
    for split in splits:
        for pages in texts.scan(split, _READ):
            task.counters["input_records"] += len(pages)
            attempts = _attempts(pages, buckets)
            if rebuilt := task.params.rebuilt:  # the rows of seeds came from no link
                attempts = batches.beside(attempts, pages.select(["hops", "seed"]))
            elif not task.params.reparsed_at:  # Parse may have left out a link that the fetch has followed at once
                attempts = attempts.append_column("hops", pages["hops"])
            links = _links(pages, buckets, redundant, exhausted, untried)
            if rebuilt and task.params.reparsed_at:  # what these pages have paid is in the rows already
                links = links.drop_columns(["share", "frees"])
            for updates in (attempts, links, _notes(pages, buckets)):
                yield updates.filter(pc.field("bucket").isin(rebuilt)) if rebuilt else updates


def _sum_links(updates: pa.Table, keys: list[str]) -> pa.Table:
    sums = updates.group_by(keys, use_threads=False).aggregate(list(_SUMS.items()))
    return sums.rename_columns({f"{name}_{how}": name for name, how in _SUMS.items()})


def _combine(_: _Task, updates: pa.Table) -> pa.Table:
    is_event = pc.is_valid(updates["is_event"])
    links = _sum_links(updates.select(_LINK.names).filter(pc.invert(is_event)), ["bucket", "url"])
    return pa.concat_tables([updates.filter(is_event), batches.conform(links, UPDATE)])


def _with_events(
    pages: pa.Table, events: pa.Table, is_new: Mask, params: _UpdateParams, precisions: Callable[[], dict[str, float]]
) -> pa.Table:
    """Only rows with an event pass through Python."""
    if not len(events):
        return pages
    run = params.setup.run
    events = batches.sort(events, _EVENT_ORDER)
    events = batches.with_columns(
        events, time=pc.if_else(pc.greater(events["time"], params.now + _SET_BACK), params.now, events["time"])
    )
    schedule = Schedule.from_settings(params.setup.settings, run)
    if params.rebuilt:  # the attempts are of many runs
        schedule = dataclasses.replace(schedule, clock=0.0, present=None, ahead=0.0)
    places = pc.index_in(events["url"].unique(), pages["url"]).to_numpy()
    before = pages.take(places)
    rows = {page.url: page for page in to_records(Page, before)}
    attempts = len(events) - events["outcome"].null_count
    for event in map(with_failure_kind, to_records(FetchEvent, events.slice(0, attempts))):
        if params.reparsed_at:
            rows[event.url] = after_reparse(rows[event.url], event, params.reparsed_at)
        else:
            rows[event.url] = after_fetch(rows[event.url], event, run.number, schedule)
    new = dict(zip(rows, is_new[places].tolist(), strict=True))
    for note in to_records(Note, events.slice(attempts)):
        page = rows[note.url]
        precision = hints.MOST_DOUBT if note.modified is None else precisions().get(page.host, hints.MOST_DOUBT)
        rows[note.url] = after_note(page, note, run.number, run.due_from, is_new=new[note.url], precision=precision)
    order = np.arange(len(pages))
    order[places] = np.arange(len(pages), len(pages) + len(rows))
    return pa.concat_tables([pages, with_visits(before, to_table(Page, list(rows.values())), schedule)]).take(order)


def _without_assets(pages: pa.Table, received: pa.Table, due_from: float) -> pa.Table:
    """What is linked to is a page. If it was fetched as an asset, its links were not read, so it is fetched anew."""
    if pages["asset"].null_count == len(pages):
        return pages
    is_page = pc.and_(pc.is_valid(pages["asset"]), pc.is_valid(received["frees"]))
    is_unread = pc.and_(is_page, pc.fill_null(pc.match_substring(pages["content_type"], "html"), False))
    return batches.with_columns(
        pages,
        asset=pc.if_else(is_page, None, pages["asset"]),
        status=pc.if_else(is_unread, Status.UNFETCHED.value, pages["status"]),
        run=pc.if_else(is_unread, None, pages["run"]),
        next_fetch_time=pc.if_else(is_unread, due_from, pages["next_fetch_time"]),
    )


def _with_orphans_woken(pages: pa.Table, received: pa.Table) -> pa.Table:
    """A gone URL without `failed_runs` had no link, and was left alone."""
    rests = pc.and_(pc.equal(pages["status"], Status.GONE.value), pc.equal(pages["failed_runs"], 0))
    if not pc.any(wakes := pc.and_(rests, pc.is_valid(received["frees"]))).as_py():
        return pages
    soon = pc.if_else(wakes, pc.add(pages["fetch_time"], FIRST_GONE_WAIT), None)
    return batches.with_columns(
        pages,
        next_fetch_time=pc.min_element_wise(pages["next_fetch_time"], soon),
        failed_runs=pc.if_else(wakes, pa.scalar(1, pa.int32()), pages["failed_runs"]),
    )


def _with_links(pages: pa.Table, links: pa.Table, is_new: Mask, due_from: float) -> pa.Table:
    received = links.take(pc.index_in(pages["url"], links["url"]))
    held = pc.if_else(pc.and_(pa.array(is_new), pc.is_null(pages["fetch_time"])), received["held"], pages["held"])
    finder = lists.from_finder_keys(received["finder"])
    # By way of text, which rounds correctly: 0.25 stays 0.25.
    cash = pc.fill_null(received["share"].cast(pa.string()).cast(pa.float64()), 0.0)
    return batches.with_columns(
        with_hops(_without_assets(_with_orphans_woken(pages, received), received, due_from), received["hops"]),
        score=pc.add(pages["score"], cash),
        cash=pc.max_element_wise(pc.add(pages["cash"], cash), 0.0),
        seed=pc.or_(pages["seed"], pc.fill_null(received["seed"], False)),
        held=pc.if_else(pc.fill_null(received["frees"], False), batches.nulls_like(held), held),
        **{name: pc.if_else(is_new, found, pages[name]) for name, found in finder.items()},
    )


def _visited_hosts(task: _Task, bucket: int) -> Iterator[Host]:
    for file in task.params.visited:
        for table in parquet.read(task.files, file.path, HOST):
            is_ours = pc.equal(buckets_of(table["host"].combine_chunks(), task.params.setup.buckets), bucket)
            yield from to_records(Host, table.filter(is_ours))


def _merge_hosts(task: _Task, bucket: int, notes: list[Note]) -> list[BucketFile]:
    visited = {host.host: host for host in _visited_hosts(task, bucket)}
    told = defaultdict[str, list[Note]](list)
    for note in notes:
        told[host_of(note.url)].append(note)

    def change(stored: Host) -> Host:
        """An inject may have marked the host after the fetch read it."""
        host = visited.get(stored.host, stored)
        own = told.get(host.host, ())
        if host.next_request_time > max(task.params.now + host.delay + _SET_BACK, host.paused_until):
            host.next_request_time = task.params.now + host.delay
        host.seed |= stored.seed
        host.in_scope |= stored.in_scope or any(note.in_scope for note in own)
        host.homes = " ".join(sorted({*(stored.homes or "").split(), *(n.home for n in own if n.home)})) or None
        return host

    names = visited.keys() | told.keys()
    return [count_output(task, tables_of(task).hosts.apply(bucket, names, change, task.attempt))] if names else []


def _of_hosts(updates: pa.Table) -> list[Note]:
    return to_records(Note, updates.select(["url", "in_scope", "home"]).filter(_TELLS_OF_HOST))


def _merge(task: _Task, key: int, updates: Iterator[pa.Table]) -> None:
    if key < 0:
        notes = [note for own in updates for note in _of_hosts(own)]
        task.outputs.append(TableFiles(host=_merge_hosts(task, ~key, notes)))
        return
    setup = task.params.setup
    table = tables_of(task).pages
    bucket = table.bucket_of_key(key)
    notes = []
    schedule = Schedule.from_settings(setup.settings, setup.run)
    precisions = cache(partial(tables_of(task).hosts.date_precisions, bucket))

    def change(pages: pa.Table, own: pa.Table, is_new: Mask) -> pa.Table:
        task.counters["new_urls"] += int(is_new.sum())
        links = _sum_links(own, ["url"])
        notes.extend(_of_hosts(own))
        tried = _with_events(pages, own.filter(own["is_event"]), is_new, task.params, precisions)
        return with_new_seeds(tried, _with_links(tried, links, is_new, setup.run.due_from), schedule)

    blank = Page("", next_fetch_time=setup.run.due_from, fetch_interval=setup.settings.rounds.default_interval)
    pages = count_written(task, table.apply(bucket, updates, change, blank, task.attempt, setup.run.number))
    rewritten = [file for file in pages if task.attempt in file.path]
    task.counters["table_records_written"] += sum(file.rows for file in rewritten)
    task.counters["compactions"] += len({file.start for file in rewritten if file.layer != Layer.DELTA})
    task.outputs.append(TableFiles(pages, [] if bucket in table.divided else _merge_hosts(task, bucket, notes)))


UPDATE_DB = Job("UpdateDB", _read_updates, Shuffle(UPDATE, "bucket", ("url",), _merge, _combine))


def _submit(context: Context, params: _UpdateParams, parsed: list[ParsedFile]) -> Done[TableFiles]:
    workload = context.table_workload()
    workload["emitted"] = sum(file.rows + file.outlinks for file in parsed)
    return context.submit(UPDATE_DB, params, parsed, burdens=context.writer.snapshot.pages.burdens(), **workload)


def _traps(context: Context, parsed: list[ParsedFile]) -> Traps:
    """It looks back far enough to see a trap that has only one page in each round."""
    least = context.settings.scope.most_alike
    earlier = (each.parsed for each in reversed(context.writer.manifest.segments) if each.parsed != parsed)
    return find_traps(context.writer.snapshot, [parsed, *islice(earlier, 2 * least)], least)


def replay(context: Context, buckets: list[int], after: int) -> None:
    """Applies the rounds after that one again, to buckets of `webpage` that have lost them."""
    manifest = context.writer.manifest
    applied = [each for each in manifest.segments if each != manifest.open_segment]
    attempts = [file for each in applied if each.round > after for file in each.earlier_parsed or each.parsed]
    # Pruning and parsing again have moved copies since.
    copies = [file for each in applied if each.round <= after or each.earlier_parsed for file in each.parsed]
    for parsed, reparsed_at in ((attempts, None), (copies, time.time())):
        if parsed:
            traps = find_traps(context.writer.snapshot, [parsed], context.settings.scope.most_alike)
            params = _UpdateParams(
                context.setup(manifest.last_round), reparsed_at=reparsed_at, traps=traps, rebuilt=buckets
            )
            written = _submit(context, params, parsed).outputs
            with context.writer.commit() as draft:
                draft.tables.replace(written)


def apply_reparsed(context: Context, segments: list[Segment]) -> int:
    """Returns the number of new URLs."""
    parsed = [file for segment in segments for file in segment.reparsed]
    params = _UpdateParams(context.setup(segments[-1].round), reparsed_at=time.time(), traps=_traps(context, parsed))
    result = _submit(context, params, parsed)
    with context.writer.commit() as draft:
        draft.tables.replace(result.outputs)
        for done in (draft.segment(segment.round) for segment in segments):
            done.stage = Stage.APPLIED
            done.earlier_parsed += done.parsed
            done.parsed = done.reparsed
            done.reparsed = []
    return result.counters["new_urls"]


def updatedb(context: Context, segment: Segment) -> int:
    """Returns the number of new URLs."""
    params = _UpdateParams(context.setup(segment.round), visited=segment.hosts, traps=_traps(context, segment.parsed))
    result = _submit(context, params, segment.parsed)
    with context.writer.commit() as draft:
        assert draft.run
        draft.tables.replace(result.outputs)
        draft.segment(segment.round).stage = Stage.APPLIED
        draft.run.rounds_done += 1
        draft.run.free_rounds += draft.run.depth is not None and only_follows_up(context.writer.files, segment)
    return result.counters["new_urls"]
