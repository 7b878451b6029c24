"""Generate. GenerateA selects the best URLs that are due; GenerateB deals them into fetch lists, by host."""

from __future__ import annotations

import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.engines.contract import COMBINE, MAPS, Job, Json, Shuffle, Task
from crawltune.engines.packing import pack
from crawltune.fetch.queues import shared_queues
from crawltune.files import Files
from crawltune.jobs.context import Context, rules_of, settings_of
from crawltune.jobs.selection import CANDIDATE, ORDER, Limits, Selection, Shortlist, keep_best
from crawltune.policy import due
from crawltune.policy.hosts import Host
from crawltune.policy.quotas import UNKNOWN_LATENCY
from crawltune.settings import Settings
from crawltune.settings.table import QUOTA_SECONDS
from crawltune.store import parquet
from crawltune.store.manifest import FileEntry, Manifest, Run, Segment, Stage, segment_folder
from crawltune.store.schemas import FETCH_LIST, HOST, WEBPAGE
from crawltune.urls.rules import UrlRules

RETRY_WAIT = 30.0  # how long a run waits for a retry or a paused host when nothing else is due
_COLUMNS = (*due.COLUMNS, "score", "url_hash")
_HOST_COLUMNS = ("host", "paused_until", "pause_run", "next_request_time", "delay", "latency", "pages")
_LISTED = pa.schema([("list", pa.int32()), *FETCH_LIST])
_PLAN = pa.schema([("host", pa.string()), ("list", pa.int32()), ("queue", pa.string())])


class Checks(NamedTuple):
    """Whether stored URLs must pass today's filter, and in the form that today's normaliser gives them."""

    filter: bool = True
    normalize: bool = True


def _known_hosts(task: Task, path: str | None) -> pa.Table:
    """A bucket's hosts, with `until` for those that cannot be asked now. An ordinary delay is the fetch's to wait."""
    tables = list(parquet.read(task.files, path, HOST, _HOST_COLUMNS)) if path else []
    hosts = pa.concat_tables(tables) if tables else HOST.empty_table().select(_HOST_COLUMNS)
    until = np.zeros(len(hosts))
    for place in np.flatnonzero(hosts["paused_until"].to_numpy() > task.params["now"]):
        host = Host.from_row(hosts.slice(place, 1).to_pylist()[0])
        host.enter(task.params["run"])
        until[place] = max(host.paused_until, host.next_request_time - host.delay)
    return hosts.append_column("until", [until])


def _contenders(pages: pa.Table, hosts: pa.Table, settings: Settings) -> pa.Table:
    """What the choice among pages depends on. `hosts` has a row for each."""
    room = pa.nulls(len(pages), pa.int64())
    if budget := settings["fetcher.host.budget"]:
        room = pc.if_else(due.is_charged(pages), pc.subtract(budget, pc.fill_null(hosts["pages"], 0)), None)
    return pa.table(
        {
            **{name: pages[name] for name in ("url", "host", "url_hash")},
            "rank": pc.subtract(0.0, pages["score"]),
            "room": room,
            "latency": pc.fill_null(hosts["latency"], UNKNOWN_LATENCY),
            "delay": pc.max_element_wise(hosts["delay"], settings["fetcher.server.delay"]),
            "needs_robots": pc.is_null(hosts["latency"]),
        }
    )


def _still_accepted(rules: UrlRules, pages: pa.Table, rewrite: bool) -> list[bool]:
    pairs = zip(pages["url"].to_pylist(), pages["sitemap"].to_pylist(), strict=True)
    return [bool(sitemap) or rules.still_accepts(url, rewrite=rewrite) for url, sitemap in pairs]


def _find_due(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    params, wake, settings, rules = task.params, math.inf, settings_of(task), rules_of(task)
    shortlist = Shortlist(_limits(task))
    for split in splits:
        known = _known_hosts(task, split["hosts"])
        for pages in parquet.read(task.files, split["path"], WEBPAGE, _COLUMNS):
            task.counters["input_records"] += len(pages)
            hosts = known.select(["until", "latency", "delay", "pages"]).take(pc.index_in(pages["host"], known["host"]))
            times = due.available_from(pages, params["run"], params["clock"], params["refetch"])
            times = np.maximum(times, pc.fill_null(hosts["until"], 0.0).to_numpy())
            times[pages["hops"].to_numpy() > settings["db.max.hops"]] = np.inf
            times[due.is_over_budget(pages, hosts["pages"], settings["fetcher.host.budget"])] = np.inf
            ready = times <= params["now"]
            wake = float(times[~ready].min(initial=wake))
            if params["refilter"]:
                ready[ready] = _still_accepted(rules, pages.filter(ready), params["rewrite"])
            task.counters["due_records"] += int(ready.sum())
            contenders = _contenders(pages, hosts, settings).append_column("row", [np.arange(len(pages))])
            contenders = contenders if ready.all() else contenders.filter(ready)
            if task.conf.get(COMBINE, True):
                contenders = shortlist.add(contenders)
            entries = due.entries(pages.take(contenders["row"]), params["refetch"])
            chosen_by = {name: contenders[name] for name in contenders.schema.names}
            yield pa.table(entries | chosen_by | {"all": np.zeros(len(contenders), np.int32)})
    if math.isfinite(wake):
        task.outputs.append({"wake": wake})


def _limits(task: Task) -> Limits:
    cap, budget = (settings_of(task)[name] for name in ("generate.max.count", "fetcher.host.budget"))
    return Limits(task.params["top_n"], cap, task.params["quota_seconds"], budget > 0)


def _keep_best(task: Task, candidates: pa.Table) -> pa.Table:
    return keep_best(candidates, _limits(task))


def _write_plan(files: Files, path: str, taken: Mapping[str, int], lists: int, settings: Settings) -> None:
    # A site's robots.txt often redirects to or from www., and only within a list can that keep the other's delay.
    sites, queues = defaultdict(list), shared_queues(sorted(taken), settings["fetcher.queue.mode"])
    for host in sorted(taken):
        sites[queues.get(host) or host.removeprefix("www.")].append(host)
    groups = pack(sites.values(), lambda hosts: sum(taken[host] for host in hosts), lists)
    placed = ((host, number) for number, group in enumerate(groups) for hosts in group for host in hosts)
    plan = [{"host": host, "list": number, "queue": queues.get(host)} for host, number in placed]
    parquet.write(files, path, _PLAN, [pa.Table.from_pylist(plan, _PLAN)])


def _select(task: Task, _: int, candidates: Iterator[pa.Table]) -> None:
    selection, stem = Selection(_limits(task), task.scratch), f"{task.params['folder']}/{task.attempt}"
    entry = parquet.write(task.files, f"{stem}-selected.parquet", FETCH_LIST, selection.choose(candidates))
    taken, score = selection.chosen.urls, selection.chosen.score
    _write_plan(task.files, f"{stem}-plan.parquet", taken, task.params["lists"], settings_of(task))
    task.counters.update(output_records=entry["rows"], output_bytes=entry["bytes"], hosts=len(taken))
    findings = {"score_taken": score, "score_put_off": max(0.0, selection.by_score.score - score)}
    task.outputs.append({**entry, "plan": f"{stem}-plan.parquet", "shape": selection.shape(), "profile": findings})


def _assign(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    for split in splits:
        plan = pa.concat_tables(parquet.read(task.files, split["plan"], _PLAN))
        for table in parquet.read(task.files, split["path"], FETCH_LIST):
            task.counters["input_records"] += len(table)
            places = plan.take(pc.index_in(table["host"], plan["host"]))
            yield (
                table.drop_columns("queue")
                .append_column("list", places["list"])
                .append_column("queue", places["queue"])
            )


def _write_list(task: Task, number: int, rows: Iterator[pa.Table]) -> None:
    path = f"{segment_folder(task.params['round'])}/lists/{number:04d}-{task.attempt}.parquet"
    entry = parquet.write(task.files, path, FETCH_LIST, batches.rechunk(rows))
    task.counters.update(output_records=entry["rows"], output_bytes=entry["bytes"])
    task.outputs.append({"list": number, **entry})


GENERATE_A = Job("GenerateA", _find_due, Shuffle(CANDIDATE, "all", ORDER, _select, _keep_best))
# Hosts take turns in a list, so a fetch that reads only its start already has work for all of them.
GENERATE_B = Job("GenerateB", _assign, Shuffle(_LISTED, "list", ("turn", "host"), _write_list))


def buckets_with_work(manifest: Manifest, run: Run, now: float) -> list[FileEntry]:
    """The `webpage` files that may hold a URL for this run, going by the manifest alone."""
    horizon = max(run.clock, now + RETRY_WAIT)
    files = manifest.tables["webpage"]
    if run.refetch is not None:
        return files
    earliest = (entry["due_in_run"] if entry["run"] == run.number else entry["due"] for entry in files)
    return [
        entry for entry, time_due in zip(files, earliest, strict=True) if time_due is not None and time_due <= horizon
    ]


def _try_round(context: Context, run: Run, checks: Checks) -> float | None:
    """Commit a segment if any URL is ready. If none is, return when one will be."""
    manifest, now = context.writer.manifest, time.time()
    number, hosts = manifest.last_round + 1, manifest.by_bucket("host")
    splits = [
        {
            "path": entry["path"],
            "rows": entry["rows"],
            "bytes": entry["bytes"],
            "hosts": hosts.get(str(entry["bucket"])),
        }
        for entry in buckets_with_work(manifest, run, now)
    ]
    if not splits:
        return math.inf
    with context.work_folder() as folder:
        fetch_conf = context.conf("Fetch")  # the lists' number and shape are the fetch's to tune
        params = {"folder": folder, "now": now, "top_n": run.top_n}
        params |= {"lists": fetch_conf[MAPS], "quota_seconds": fetch_conf[QUOTA_SECONDS]}
        # Rules cost a Python call for each URL, so they are run only if some URL was admitted by others.
        params |= {"refilter": checks.filter and manifest.rules != [context.rules.digest], "rewrite": checks.normalize}
        kept = run.top_n * (2 if fetch_conf[QUOTA_SECONDS] else 1)
        outputs = context.submit(GENERATE_A, number, splits, params, kept=kept).outputs
        selected = [output for output in outputs if "plan" in output]
        if not selected:
            return min((float(output["wake"]) for output in outputs), default=math.inf)
        shape = json.dumps(selected[0].pop("shape")).encode()
        listed = context.submit(GENERATE_B, number, selected, {}, keys=fetch_conf[MAPS]).outputs
    lists = sorted(listed, key=lambda entry: entry["list"])
    segment = Segment(number, run.number, Stage.GENERATED, selected[0]["rows"], lists)
    context.writer.files.publish(segment.shape_path, shape, replace=True)
    with context.writer.commit() as draft:
        draft.segments.append(segment)
    context.writer.sweep(f"{segment.folder}/lists", [entry["path"] for entry in lists])
    return None


def generate(context: Context, run: Run, checks: Checks) -> Segment | None:
    """The round to fetch next: one that is still open, or a new one. None if nothing is due."""
    while not context.writer.manifest.open_segment:
        wake = _try_round(context, run, checks)
        if wake is not None:
            wait = wake - time.time()
            if wait > RETRY_WAIT:
                break
            if wait >= 1:
                context.observer.say(f"generate: only retries are left; waiting {wait:.0f} s")
            # A little longer, so that retries which fall due close together share a round.
            time.sleep(max(0.0, wait) + min(1.0, context.settings["fetcher.retry.delay"] / 2))
    return context.writer.manifest.open_segment


def deal_again(context: Context, segment: Segment, count: int) -> None:
    """Spread a round that has not begun to be fetched over another number of lists."""
    files, taken = context.writer.files, Counter[str]()
    for entry in segment.lists:
        for table in parquet.read(files, entry["path"], FETCH_LIST, ["host"]):
            taken.update(table["host"].to_pylist())
    with context.work_folder() as folder:
        _write_plan(files, plan := f"{folder}/plan.parquet", taken, count, context.settings)
        splits = [entry | {"plan": plan} for entry in segment.lists]
        listed = context.submit(GENERATE_B, segment.round, splits, {}, keys=count).outputs
    with context.writer.commit() as draft:
        draft.segment(segment.round).lists = sorted(listed, key=lambda entry: entry["list"])
    context.writer.sweep(f"{segment.folder}/lists", [entry["path"] for entry in listed])
