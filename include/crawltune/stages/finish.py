"""Finish: closes a run, and works out its result."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.config import Settings
from crawltune.model.fetching import Outcome
from crawltune.model.files import PageFile
from crawltune.model.host import Host
from crawltune.model.page import LIVE, Hint, Status
from crawltune.model.run import Problem, Run, RunResult
from crawltune.model.values import DAY
from crawltune.policy import changes, due
from crawltune.policy.hosts import asked_pause
from crawltune.policy.outages import outage_of
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.manifest import Manifest, Segment
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.history.forecasts import read_forecast
from crawltune.storage.history.run_notes import add_to_note, read_note
from crawltune.storage.records import to_records
from crawltune.storage.schemas import HOST, part_of
from crawltune.storage.tables.hosts import SMALL_COLUMNS
from crawltune.support import batches

LISTED_PAUSES = 8
NOTED_OUTAGES = 100
COUNTED_LINKS = 1_000_000  # that were left out. More would hold up the end of a large run
_COLUMNS = list(
    dict.fromkeys(
        (
            "host",
            "error",
            "failed_runs",
            "rendered",
            "shell",
            "noindex",
            "duplicate_of",
            "hint",
            "watch_until",
            *due.JUDGED_BY,
            *changes.COLUMNS,
        )
    )
)
_BEYOND_ROUNDS = "stored and due, but not reached in this run's rounds (--rounds, --top-n)"
_BEYOND_BUDGET = "sitemaps and lists that may lead to new pages, and were due, but beyond the budget (--revisit)"
_MAY_LEAD_ON = (
    pc.field("sitemap").is_valid() | pc.field("watch_until").is_valid() | (pc.field("hint") == Hint.LEAD.value)
)
_REASONS = {
    "over_budget": "beyond their host's budget (fetcher.host.budget)",
    "no_room": "beyond the most pages (--max-pages)",
    "too_deep": "stored, but deeper than the crawl now goes (--depth)",
    "too_far": "too many links away from a seed (db.max.hops)",
    "rejected": "known from earlier, but excluded by today's scope and URL rules (`check url --dir` names the rule)",
}
_ENDED_AS = {
    Status.FETCHED: Outcome.SUCCESS,
    Status.NOTMODIFIED: Outcome.NOTMODIFIED,
    Status.REDIRECT: Outcome.REDIRECT,
    Status.GONE: Outcome.GONE,
    Status.BLOCKED: Outcome.BLOCKED,
    Status.UNFETCHED: Outcome.RETRY,
}


def every_request_failed(outcomes: Mapping[str, int], manifest: Manifest) -> bool:
    """A page that is gone is an answer, unless the crawl has never had a better one."""
    has_pages = any(manifest.statuses[status] for status in LIVE)
    failures = {Outcome.RETRY, Outcome.DEFERRED} | (set() if has_pages else {Outcome.GONE})
    answers = outcomes.keys() - {*failures, Outcome.BLOCKED}
    return bool(outcomes.keys() & failures) and not answers


def _outcomes(pages: pa.Table, run: Run) -> Counter[Outcome]:
    tried = pages.filter(pc.field("run") == run.number)
    has_failed = ((pc.field("tries") > 0) | (pc.field("failed_runs") > 0)) & (pc.field("status") != Status.GONE.value)
    statuses = batches.counts(tried.filter(~has_failed)["status"])
    answered = Counter({_ENDED_AS[status]: count for status, count in statuses.items()})
    return answered + Counter({Outcome.RETRY: len(tried.filter(has_failed))})


def _add_problems(problems: dict[str, Problem], urls: pa.Table) -> None:
    groups = urls.group_by("error", use_threads=False)
    for error, count, example in batches.rows(groups.aggregate([("url", "count"), ("url", "min")])):
        before = problems.get(error, Problem(error, 0, example))
        problems[error] = Problem(error, before.urls + count, min(before.example, example))


def _dropped_links(snapshot: Snapshot, segments: list[Segment], result: RunResult) -> pa.Table:
    """Each distinct URL that parse left out, with its reason as `error`."""
    found: list[pa.Array] = []
    size = 0
    for rows in (rows for each in segments for file in each.parsed for rows in snapshot.texts.scan(file, ["left_out"])):
        if size > COUNTED_LINKS:
            result.has_more_left_out = True
            break
        found.append(rows["left_out"].combine_chunks().flatten())
        size += len(found[-1])
    parts = pc.split_pattern(pa.chunked_array(found, pa.string()).unique(), "\t", max_splits=1)
    links = pa.table({"error": pc.list_element(parts, 0), "url": pc.list_element(parts, 1)})
    return links.group_by("url", use_threads=False).aggregate([("error", "min")]).rename_columns(["url", "error"])


def _next_run(snapshot: Snapshot, run: Run) -> due.Eligibility:
    """What a run like this one would fetch if it started now."""
    limits = Settings(run.limits)
    return due.Eligibility(run.repeated(math.inf), limits, room=snapshot.pages.room(limits.scope.max_pages))


def _is_all_wanted(file: PageFile, eligibility: due.Eligibility) -> bool:
    """Then the manifest tells all that there is to say of its URLs."""
    scope = eligibility.settings.scope
    is_near = (file.hops or 0) < min(scope.max_hops + 1, eligibility.run.depth or math.inf)
    return file.only_waits and not scope.host_budget and eligibility.room != 0 and is_near


def _judged_pages(snapshot: Snapshot, eligibility: due.Eligibility) -> Iterator[tuple[pa.Table, due.Verdicts]]:
    has_budget = eligibility.settings.scope.host_budget
    for each in snapshot.pages.buckets:
        spent = snapshot.hosts.scan(("host", "pages"), [each.bucket]) if has_budget else ()
        hosts = batches.gather(spent, part_of(HOST, ("host", "pages")))
        listed = [file for file in snapshot.pages.files_of(each.bucket) if not _is_all_wanted(file, eligibility)]
        for pages in (rows for file in listed for rows in snapshot.pages.read(file, _COLUMNS)):
            yield pages, eligibility.judge(pages, hosts["pages"].take(pc.index_in(pages["host"], hosts["host"])))


def _add_waiting(result: RunResult, snapshot: Snapshot, listed: list[PageFile], dropped: pa.Table) -> pa.Table:
    """For files whose URLs are all wanted. Returns the dropped links that are not among them."""
    if not listed:
        return dropped
    result.beyond_rounds += sum(file.current_rows for file in listed)
    result.next_due = min((file.due for file in listed if file.due is not None), default=None)
    return dropped.filter(pc.invert(pc.is_in(dropped["url"], snapshot.pages.among(listed, dropped["url"]))))


def _add_kinds(result: RunResult, pages: pa.Table) -> None:
    if all(pages[name].null_count == len(pages) for name in ("rendered", "shell", "asset", "rejected")):
        return
    live = pages.filter(due.IS_LIVE)
    result.pages -= len(pages.filter(pc.field("status").isin(LIVE))) - len(live)
    assets = len(live.filter(pc.field("asset")))
    result.assets += assets
    result.pages -= assets
    result.rendered += len(live.filter(pc.field("rendered")))
    if shells := live.filter(pc.field("shell"))["url"]:
        example = pc.min(shells).as_py()
        before = result.shells or Problem("", 0, example)
        result.shells = Problem("", before.urls + len(shells), min(before.example, example))


def _add_pages(result: RunResult, snapshot: Snapshot, run: Run, dropped: pa.Table) -> None:
    problems: dict[str, Problem] = {}
    left_out: dict[str, Problem] = {}
    eligibility = _next_run(snapshot, run)
    waiting = [file for file in snapshot.manifest.tables.webpage if _is_all_wanted(file, eligibility)]
    dropped = _add_waiting(result, snapshot, waiting, dropped)
    for pages, verdicts in _judged_pages(snapshot, eligibility):
        result.outcomes += _outcomes(pages, run)
        _add_kinds(result, pages)
        changed = changes.changes_since(pages, run.changes_since)
        result.changes.update(batches.counts(changed["change"]))
        if run.number > 1 and len(changed):
            result.side_changes += len(changed.filter(pc.field("noindex") | pc.field("duplicate_of").is_valid()))
        is_new = pc.equal(pages["status"], Status.UNFETCHED.value).to_numpy(zero_copy_only=False)
        is_ours = (pc.field("run") == run.number) | (pc.field("status") == Status.UNFETCHED.value)
        _add_problems(problems, pages.filter(pc.field("error").is_valid() & (is_ours | pc.scalar(not result.pages))))
        waits = (pc.field("run") != run.number) & ~due.is_asked_for(run) & due.IS_PAGE
        result.not_due += len(pages.filter(due.IS_LIVE & pc.field("error").is_null() & waits))
        if run.has_used_rounds:
            urls = pages.filter(due.IS_LIVE & due.IS_PAGE & due.is_unasked(run))["url"]
            _add_problems(left_out, pa.table({"url": urls, "error": pa.repeat(_BEYOND_ROUNDS, len(urls))}))
        if run.budget:
            is_left = due.IS_LIVE & (pc.field("run") != run.number) & (pc.field("next_fetch_time") <= run.clock)
            urls = pages.filter(is_left & _MAY_LEAD_ON)["url"]
            _add_problems(left_out, pa.table({"url": urls, "error": pa.repeat(_BEYOND_BUDGET, len(urls))}))
        is_due = is_new | (pages["next_fetch_time"].to_numpy() <= run.clock)
        told = {"rejected": np.True_, "too_deep": is_due & ~is_new}
        for name, reason in _REASONS.items():
            if (chosen := getattr(verdicts, name) & told.get(name, is_due)).any():
                urls = pages["url"].filter(chosen)
                _add_problems(left_out, pa.table({"url": urls, "error": pa.repeat(reason, len(urls))}))
        result.held.update(batches.counts(pages["held"].filter(verdicts.held)))
        is_wanted = np.isfinite(verdicts.available_from)
        result.beyond_rounds += int((is_wanted & is_new).sum())
        result.beyond_depth += int((verdicts.too_deep & is_new).sum())
        if is_wanted.any():
            result.next_due = min(result.next_due or math.inf, pages["next_fetch_time"].to_numpy()[is_wanted].min())
        dropped = dropped.filter(pc.invert(pc.is_in(dropped["url"], pages["url"])))  # they came in another way
    _add_problems(left_out, dropped)
    result.beyond_rounds *= run.has_used_rounds or run.has_used_depth
    result.problems, result.left_out = (
        sorted(each.values(), key=lambda p: (-p.urls, p.error)) for each in (problems, left_out)
    )


def _stopped(snapshot: Snapshot, result: RunResult) -> Iterator[tuple[str, str]]:
    """A stored page that was deferred keeps its state, so only its host can tell of a wrong password."""
    is_stopped = (pc.field("pause_run") == result.number) & (pc.field("paused_until") > result.ended + DAY / 2)
    told = "\n".join(problem.error for problem in result.problems)
    for rows in snapshot.hosts.scan(("host", "error", "paused_until", "pause_run", "outage")):
        for host, error, *_ in batches.rows(rows.filter(is_stopped & pc.field("outage").is_null())):
            if error and error not in told:
                yield host, error


def _pauses(snapshot: Snapshot) -> Iterator[tuple[str, float]]:
    now = snapshot.manifest.time
    may_be_paused = (pc.field("paused_until") > now) | (pc.field("next_request_time") - pc.field("delay") > now)
    for rows in snapshot.hosts.scan(("host", "paused_until", "pause_run", "next_request_time", "delay")):
        for host in to_records(Host, rows.filter(may_be_paused)):
            if (until := asked_pause(host)) > now:
                yield host.host, until


def run_result(snapshot: Snapshot) -> RunResult:
    manifest = snapshot.manifest
    run = snapshot.manifest.run
    assert run
    segments = [segment for segment in manifest.segments if segment.run == run.number]
    attempts = sum((Counter(each.outcomes) for each in segments if not each.is_check), Counter[str]())
    note = read_note(snapshot.files, run.number)
    result = RunResult(
        rounds=len(segments),
        seconds=manifest.time - run.started,
        every_request_failed=every_request_failed(attempts, manifest),
        next_due=None,
        number=run.number,
        pages=sum(manifest.statuses[status] for status in LIVE),
        rejected_seeds=note.rejected_seeds,
        rejects=note.rejects,
        ended=manifest.time,
        has_budget=run.budget is not None and not run.budget.only_due,
        forecast=read_forecast(snapshot.files, run.number) if run.number > 1 else None,
        site_changes=snapshot.templates.notices(run.number, run.number),
    )
    _add_pages(result, snapshot, run, _dropped_links(snapshot, segments, result))
    result.pauses = dict(islice(_pauses(snapshot), LISTED_PAUSES))
    result.stopped = dict(islice(_stopped(snapshot, result), LISTED_PAUSES))
    is_told = pc.field("outage").is_valid() & (~pc.field("outage_believed") | (pc.field("outage_run") == run.number))
    troubled = (rows.filter(is_told) for rows in snapshot.hosts.scan(SMALL_COLUMNS))
    result.outages = sorted(outage_of(host, manifest.time) for rows in troubled for host in to_records(Host, rows))
    # A refusal is an answer, but not from a host in an outage; and a block is none if it keeps stored pages from us.
    is_in_vain = result.outcomes.keys() <= {Outcome.RETRY, Outcome.BLOCKED} and Outcome.RETRY in result.outcomes
    result.every_request_failed |= is_in_vain and (
        bool(result.unconfirmed_outages) or attempts.keys() <= {Outcome.BLOCKED}
    )
    return result


def finish(writer: Writer) -> RunResult:
    assert writer.manifest.run
    if not writer.manifest.run.finished:
        with writer.commit() as draft:
            assert draft.run
            draft.run.finished = True
    result = run_result(writer.snapshot)
    add_to_note(
        writer.files,
        result.number,
        ended=result.ended,
        failure=result.failure,
        pages=result.pages,
        checked=result.checked,
        not_due=result.not_due,
        changes=dict(result.changes),
        outages=result.unconfirmed_outages[:NOTED_OUTAGES],
        skipped=result.pauses,
        shells=result.shells,
    )
    return result
