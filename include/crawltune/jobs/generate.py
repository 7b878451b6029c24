"""Generate. GenerateA selects the best URLs that are due; GenerateB deals them into fetch lists, by host."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawltune import batches
from crawltune.engines.contract import MAPS, Job, Json, Shuffle, Task
from crawltune.engines.packing import pack
from crawltune.jobs.context import Context, settings_of
from crawltune.policy import due
from crawltune.policy.hosts import Host
from crawltune.policy.outcomes import LIVE
from crawltune.store import parquet
from crawltune.store.manifest import FileEntry, Manifest, Run, Segment, Stage, segment_folder
from crawltune.store.schemas import FETCH_LIST, HOST, WEBPAGE

RETRY_WAIT = 30.0  # how long a run waits for a retry or a paused host when nothing else is due
_CARRIED = ("url", "host", "cash", "seed", "hops", "tries", "signature")
_COLUMNS = tuple(dict.fromkeys((*_CARRIED, *due.COLUMNS, "status", "score", "url_hash")))
# Equal scores go by hash: in the order of their URLs, a round would hold few hosts, and wait on them.
_ORDER = ("rank", "url_hash", "url")
_CANDIDATE = pa.schema([("all", pa.int32()), ("rank", pa.float64()), ("url_hash", pa.int64()), *FETCH_LIST])
_LISTED = pa.schema([("list", pa.int32()), *FETCH_LIST])
_PLAN = pa.schema([("host", pa.string()), ("list", pa.int32())])


def _pauses(task: Task, path: str | None) -> dict[str, float]:
    """The hosts that cannot be asked now, and until when. An ordinary delay is the fetch's to wait out."""
    found, now = {}, task.params["now"]
    columns = ("host", "paused_until", "pause_run", "next_request_time", "delay")
    for table in parquet.read(task.files, path, HOST, columns) if path else ():
        for row in table.filter(pc.greater(table["paused_until"], now)).to_pylist():
            host = Host.from_row(row)
            host.enter(task.params["run"])
            found[host.host] = max(host.paused_until, host.next_request_time - host.delay)
    return found


def _find_due(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    params, wake = task.params, math.inf
    for split in splits:
        pauses = _pauses(task, split["hosts"])
        for pages in parquet.read(task.files, split["path"], WEBPAGE, _COLUMNS):
            task.counters["input_records"] += len(pages)
            times = due.available_from(pages, params["run"], params["clock"])
            if pauses:
                until = pa.array(pauses.values()).take(pc.index_in(pages["host"], pa.array(pauses.keys())))
                times = np.maximum(times, pc.fill_null(until, 0.0).to_numpy())
            ready = times <= params["now"]
            wake = float(times[~ready].min(initial=wake))
            pages = pages.filter(ready)
            is_live = pc.is_in(pages["status"], pa.array([status.value for status in LIVE]))
            yield pa.table(
                {
                    **{name: pages[name] for name in (*_CARRIED, "url_hash")},
                    "all": np.zeros(len(pages), np.int32),
                    "rank": pc.subtract(0.0, pages["score"]),
                    "signature": pc.if_else(is_live, pages["signature"], None),
                    "refetch": pc.is_valid(pages["run"]),
                }
            )
    if math.isfinite(wake):
        task.outputs.append({"wake": wake})


def _turns(candidates: pa.Table, taken: Counter[str]) -> NDArray[np.int64]:
    """Each row's place among its host's, counting on from `taken`."""
    hosts = candidates["host"].combine_chunks().dictionary_encode()
    codes = hosts.indices.to_numpy()
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(hosts.dictionary))
    before = np.array([taken[host] for host in hosts.dictionary.to_pylist()], np.int64)
    turns = np.empty(len(codes), np.int64)
    turns[order] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes - before, sizes)
    return turns


def _admitted(task: Task, candidates: pa.Table, taken: Counter[str], room: int) -> pa.Table:
    """The first `room` of the sorted candidates that their hosts' caps allow, with their turns."""
    turns, cap = _turns(candidates, taken), settings_of(task)["generate.max.count"]
    candidates = candidates.set_column(_CANDIDATE.get_field_index("turn"), "turn", pa.array(turns))
    return (candidates.filter(turns < cap) if cap > 0 else candidates).slice(0, room)


def _keep_best(task: Task, candidates: pa.Table) -> pa.Table:
    top_n = task.params["top_n"]
    if settings_of(task)["generate.max.count"] <= 0:
        if len(candidates) <= top_n:
            return candidates
        # Finding the cut by numbers alone spares sorting the many URLs below it.
        rank, tie = candidates["rank"].to_numpy(), candidates["url_hash"].to_numpy()
        cut = np.partition(rank, top_n - 1)[top_n - 1]
        left = top_n - int((rank < cut).sum())
        last_tie = np.partition(tie[rank == cut], left - 1)[left - 1]
        return candidates.filter((rank < cut) | ((rank == cut) & (tie <= last_tie)))
    return _admitted(task, batches.sort(candidates, _ORDER), Counter(), top_n)


def _select(task: Task, _: int, candidates: Iterator[pa.Table]) -> None:
    taken = Counter[str]()

    def selected() -> Iterator[pa.Table]:
        for table in candidates:
            if room := task.params["top_n"] - taken.total():
                chosen = _admitted(task, table, taken, room)
                taken.update(chosen["host"].to_pylist())
                yield chosen

    stem = f"{task.params['folder']}/{task.attempt}"
    entry = parquet.write(task.files, f"{stem}-selected.parquet", FETCH_LIST, selected())
    lists = pack(sorted(taken), taken.__getitem__, task.params["lists"])
    plan = [{"host": host, "list": number} for number, hosts in enumerate(lists) for host in hosts]
    parquet.write(task.files, f"{stem}-plan.parquet", _PLAN, [pa.Table.from_pylist(plan, _PLAN)])
    task.counters.update(output_records=entry["rows"], output_bytes=entry["bytes"], hosts=len(taken))
    task.outputs.append({**entry, "plan": f"{stem}-plan.parquet"})


def _assign(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    for split in splits:
        plan = pa.concat_tables(parquet.read(task.files, split["plan"], _PLAN))
        for table in parquet.read(task.files, split["path"], FETCH_LIST):
            task.counters["input_records"] += len(table)
            yield table.append_column("list", plan["list"].take(pc.index_in(table["host"], plan["host"])))


def _write_list(task: Task, number: int, rows: Iterator[pa.Table]) -> None:
    path = f"{segment_folder(task.params['round'])}/lists/{number:04d}-{task.attempt}.parquet"
    entry = parquet.write(task.files, path, FETCH_LIST, batches.rechunk(rows))
    task.counters.update(output_records=entry["rows"], output_bytes=entry["bytes"])
    task.outputs.append({"list": number, **entry})


GENERATE_A = Job("GenerateA", _find_due, Shuffle(_CANDIDATE, "all", _ORDER, _select, _keep_best))
# Hosts take turns in a list, so a fetch that reads only its start already has work for all of them.
GENERATE_B = Job("GenerateB", _assign, Shuffle(_LISTED, "list", ("turn", "host"), _write_list))


def buckets_with_work(manifest: Manifest, run: Run, now: float) -> list[FileEntry]:
    """The `webpage` files that may hold a URL for this run, going by the manifest alone."""
    horizon = max(run.clock, now + RETRY_WAIT)
    files = manifest.tables["webpage"]
    earliest = (entry["due_in_run"] if entry["run"] == run.number else entry["due"] for entry in files)
    return [
        entry for entry, time_due in zip(files, earliest, strict=True) if time_due is not None and time_due <= horizon
    ]


def _try_round(context: Context, run: Run) -> float | None:
    """Commit a segment if any URL is ready. If none is, return when one will be."""
    manifest, now = context.writer.manifest, time.time()
    number, hosts = manifest.last_round + 1, manifest.by_bucket("host")
    splits = [
        {"path": entry["path"], "bytes": entry["bytes"], "hosts": hosts.get(str(entry["bucket"]))}
        for entry in buckets_with_work(manifest, run, now)
    ]
    if not splits:
        return math.inf
    with context.work_folder() as folder:
        params = {"folder": folder, "now": now, "clock": run.clock, "top_n": run.top_n}
        outputs = context.submit(GENERATE_A, number, splits, {**params, "lists": context.conf("Fetch")[MAPS]}).outputs
        selected = [output for output in outputs if "plan" in output]
        if not selected:
            return min((float(output["wake"]) for output in outputs), default=math.inf)
        lists = sorted(context.submit(GENERATE_B, number, selected, {}).outputs, key=lambda entry: entry["list"])
    segment = Segment(number, run.number, Stage.GENERATED, selected[0]["rows"], lists)
    with context.writer.commit() as draft:
        draft.segments.append(segment)
    context.writer.sweep(f"{segment.folder}/lists", [entry["path"] for entry in lists])
    return None


def generate(context: Context, run: Run) -> Segment | None:
    """The round to fetch next: one that is still open, or a new one. None if nothing is due."""
    while not context.writer.manifest.open_segment:
        wake = _try_round(context, run)
        if wake is not None:
            wait = wake - time.time()
            if wait > RETRY_WAIT:
                break
            if wait >= 1:
                context.observer.say(f"generate: only retries are left; waiting {wait:.0f} s")
            time.sleep(max(0.0, wait))
    return context.writer.manifest.open_segment
