"""What a run fetched, and what failed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.files import Files
from crawltune.policy.outcomes import LIVE, Outcome, Status
from crawltune.report.status import next_due
from crawltune.report.words import counted, outcomes_in_words, plain_time
from crawltune.store import parquet
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import HOST, WEBPAGE

LISTED_REASONS = 8
_PAUSE_COLUMNS = ("host", "paused_until", "pause_run")
_ENDED_AS = {
    Status.FETCHED: Outcome.SUCCESS,
    Status.NOTMODIFIED: Outcome.NOTMODIFIED,
    Status.REDIRECT: Outcome.REDIRECT,
    Status.GONE: Outcome.GONE,
    Status.BLOCKED: Outcome.BLOCKED,
    Status.UNFETCHED: Outcome.RETRY,
}


@dataclass
class Summary:
    text: str
    all_failed: bool


def every_request_failed(outcomes: Counter[str], manifest: Manifest) -> bool:
    """A page that is gone is an answer, unless the crawl has never had a better one."""
    has_pages = any(manifest.statuses[status] for status in LIVE)
    failures = [Outcome.RETRY, Outcome.DEFERRED] + ([] if has_pages else [Outcome.GONE])
    answers = outcomes.keys() - {*failures, Outcome.BLOCKED}
    return any(outcomes[each] for each in failures) and not answers


class _Scan:
    """The rows that a run tried, and those that wait with an error."""

    def __init__(self, files: Files, manifest: Manifest, run: int) -> None:
        self.statuses, self._errors, self._examples = Counter[str](), Counter[str](), dict[str, str]()
        for path in manifest.paths("webpage"):
            for pages in parquet.read(files, path, WEBPAGE, ("url", "error", "run", "status", "tries", "failed_runs")):
                self._add(pages, pc.field("run") == run)

    def _add(self, pages: pa.Table, was_tried: pc.Expression) -> None:
        has_failed = ((pc.field("tries") > 0) | (pc.field("failed_runs") > 0)) & (
            pc.field("status") != Status.GONE.value
        )
        self.statuses.update(pages.filter(was_tried & ~has_failed)["status"].to_pylist())
        self.statuses[Status.UNFETCHED] += len(pages.filter(was_tried & has_failed))
        failed = pages.filter(
            pc.field("error").is_valid() & (was_tried | (pc.field("status") == Status.UNFETCHED.value))
        )
        for group in failed.group_by("error").aggregate([("url", "count"), ("url", "min")]).to_pylist():
            self._errors[group["error"]] += group["url_count"]
            self._examples.setdefault(group["error"], group["url_min"])

    def problems(self) -> list[str]:
        ranked = self._errors.most_common()
        lines = [f"{count:>8,}  {error}, such as {self._examples[error]}" for error, count in ranked[:LISTED_REASONS]]
        if others := sum(count for _, count in ranked[LISTED_REASONS:]):
            lines.append(f"{others:>8,}  other reasons; `export` gives each URL's `error`")
        return lines


def _pauses(files: Files, manifest: Manifest) -> list[str]:
    asked = (pc.field("paused_until") > manifest.time) & pc.field("pause_run").is_null()
    tables = (t for path in manifest.paths("host") for t in parquet.read(files, path, HOST, _PAUSE_COLUMNS))
    hosts = islice((host for table in tables for host in table.filter(asked).to_pylist()), LISTED_REASONS)
    return [f"{host['host']} asked not to be called until {plain_time(host['paused_until'])}." for host in hosts]


def summarize(files: Files, manifest: Manifest) -> Summary:
    run = manifest.run
    assert run
    segments = [segment for segment in manifest.segments if segment.run == run.number]
    scan = _Scan(files, manifest, run.number)
    if segments:
        words = outcomes_in_words({outcome: scan.statuses[status] for status, outcome in _ENDED_AS.items()})
        lines = [f"Done in {counted(len(segments), 'round')} and {manifest.time - run.started:.1f} s: {words}."]
    else:
        lines = [f"Nothing could be fetched now. {next_due(manifest, manifest.time)}"]
    if problems := scan.problems():
        lines += ["What failed or was left out:", *problems]
    lines += _pauses(files, manifest)
    if not run.has_depth_left and (left := manifest.statuses[Status.UNFETCHED]):
        lines.append(f"The depth was reached with {counted(left, 'URL')} unfetched. Run it again to go on.")
    outcomes = sum((Counter(segment.outcomes) for segment in segments), Counter[str]())
    return Summary("\n".join(lines), every_request_failed(outcomes, manifest))
