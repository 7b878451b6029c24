"""What a run fetched, and what failed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import pyarrow.compute as pc

from crawltune.files import Files
from crawltune.policy.outcomes import LIVE, Outcome, Status
from crawltune.report.words import counted, iso_time, outcomes_in_words
from crawltune.store import parquet
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import WEBPAGE

LISTED_REASONS = 8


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


def _problems(files: Files, manifest: Manifest, run: int) -> list[str]:
    counts, examples = Counter[str](), dict[str, str]()
    ours = (pc.field("run") == run) | (pc.field("status") == Status.UNFETCHED.value)
    for path in manifest.paths("webpage"):
        for pages in parquet.read(files, path, WEBPAGE, ("url", "error", "run", "status")):
            failed = pages.filter(pc.field("error").is_valid() & ours)
            for group in failed.group_by("error").aggregate([("url", "count"), ("url", "min")]).to_pylist():
                counts[group["error"]] += group["url_count"]
                examples.setdefault(group["error"], group["url_min"])
    lines = [f"{count:>8,}  {error}, such as {examples[error]}" for error, count in counts.most_common(LISTED_REASONS)]
    if others := sum(count for _, count in counts.most_common()[LISTED_REASONS:]):
        lines.append(f"{others:>8,}  other reasons; `export` gives each URL's `error`")
    return lines


def summarize(files: Files, manifest: Manifest) -> Summary:
    run = manifest.run
    assert run
    segments = [segment for segment in manifest.segments if segment.run == run.number]
    outcomes = sum((Counter(segment.outcomes) for segment in segments), Counter[str]())
    # A URL may fail or be put off many times, so those are counted from the table, once each.
    final = {key: count for key, count in outcomes.items() if key not in (Outcome.RETRY, Outcome.DEFERRED)}
    if segments:
        words = outcomes_in_words(final) if final else "nothing fetched"
        lines = [f"Done in {counted(len(segments), 'round')} and {manifest.time - run.started:.1f} s: {words}."]
    else:
        due = iso_time(min((entry["due"] for entry in manifest.tables["webpage"]), default=None)) or ""
        lines = [f"Nothing could be fetched now. The next URL is due at {due[:19].replace('T', ' ')} UTC."]
    if problems := _problems(files, manifest, run.number):
        lines += ["What failed or was left out:", *problems]
    if not run.has_depth_left and (left := manifest.statuses[Status.UNFETCHED]):
        lines.append(f"The depth was reached with {counted(left, 'URL')} unfetched. Run it again to go on.")
    return Summary("\n".join(lines), every_request_failed(outcomes, manifest))
