"""Finish: closes a run, and works out its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from crawltune import batches
from crawltune.model.fetching import Outcome
from crawltune.model.host import Host
from crawltune.model.page import LIVE, Status
from crawltune.model.run import Problem, Run, RunResult
from crawltune.policy import changes
from crawltune.policy.outages import bad_day
from crawltune.storage.folder import Writer
from crawltune.storage.hosts import SMALL_COLUMNS
from crawltune.storage.manifest import Manifest
from crawltune.storage.records import to_records
from crawltune.storage.snapshot import Snapshot

LISTED_PAUSES = 8
_COLUMNS = ("url", "error", "run", "tries", "failed_runs", "held", "rejected", *changes.COLUMNS)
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


def _add_problems(problems: dict[str, Problem], pages: pa.Table, run: Run) -> None:
    """Of the rows that the run tried, and those that wait with an error."""
    is_ours = (pc.field("run") == run.number) | (pc.field("status") == Status.UNFETCHED.value)
    groups = pages.filter(pc.field("error").is_valid() & is_ours).group_by("error")
    for error, count, example in batches.rows(groups.aggregate([("url", "count"), ("url", "min")])):
        before = problems.get(error, Problem(error, 0, example))
        problems[error] = before._replace(urls=before.urls + count)


def run_result(snapshot: Snapshot) -> RunResult:
    manifest = snapshot.manifest
    run = snapshot.manifest.run
    assert run
    segments = [segment for segment in manifest.segments if segment.run == run.number]
    tries = sum((Counter(segment.outcomes) for segment in segments), Counter[str]())
    result = RunResult(
        rounds=len(segments),
        seconds=manifest.time - run.started,
        every_request_failed=every_request_failed(tries, manifest),
        next_due=manifest.next_due,
        ended=manifest.time,
        beyond_depth=0,
    )
    problems: dict[str, Problem] = {}
    for pages in snapshot.pages.scan(_COLUMNS):
        result.outcomes += _outcomes(pages, run)
        result.changes.update(batches.counts(changes.changes_since(pages, run.changes_since)["change"]))
        _add_problems(problems, pages, run)
        waiting = pages.filter((pc.field("status") == Status.UNFETCHED.value) & pc.field("rejected").is_null())
        held = batches.counts(waiting["held"].drop_null()) if run.limits.get("db.max.same.content", 1) else {}
        result.held.update(held)
        result.beyond_depth += 0 if run.has_depth_left else len(waiting) - sum(held.values())
    result.problems = sorted(problems.values(), key=lambda problem: -problem.urls)
    asked = (pc.field("paused_until") > manifest.time) & pc.field("pause_run").is_null()
    hosts = (rows.filter(asked) for rows in snapshot.hosts.scan(("host", "paused_until", "pause_run")))
    result.pauses = dict(
        islice(((host, until) for rows in hosts for host, until, _ in batches.rows(rows)), LISTED_PAUSES)
    )
    is_told = pc.field("outage").is_valid() & (~pc.field("outage_believed") | (pc.field("outage_run") == run.number))
    troubled = (rows.filter(is_told) for rows in snapshot.hosts.scan(SMALL_COLUMNS))
    result.bad_days = sorted(bad_day(host) for rows in troubled for host in to_records(Host, rows))
    return result


def finish(writer: Writer) -> RunResult:
    assert writer.manifest.run
    if not writer.manifest.run.finished:
        with writer.commit() as draft:
            assert draft.run
            draft.run.finished = True
    return run_result(writer.snapshot)
