"""A crawl's runs as they stand now, and what each has found, in words."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from crawltune.model.run_note import Phase, RunNote, RunState
from crawltune.policy.runs import Signs, foremost, is_open, standing
from crawltune.report.status import WAITS_FOR
from crawltune.report.summary import changes_in_words
from crawltune.storage.catalog.manifest import Manifest
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.history.run_log import starting_notes
from crawltune.storage.history.run_notes import read_note
from crawltune.support.words import counted, plain_time, printable

DagRunState = Callable[[str, str], str | None]  # asks Airflow, by the ids of a DAG and its run
NAMED_CHANGES = 10  # of each kind
_DOING = {
    Phase.INPUT: "checks its input",
    Phase.TURN: "waits for its turn",
    Phase.INDEX: "updates the index",
    Phase.SYNC: "syncs the pages",
    Phase.PUBLISH: "publishes its changes",
}


def unasked(dag_id: str, run_id: str) -> None:
    """Where there is no Airflow."""


class Runs:
    def __init__(self, snapshot: Snapshot, writer: str | None, dag_run_state: DagRunState = unasked) -> None:
        self._files = snapshot.files
        self._dag_run_state = dag_run_state
        self.last = None
        if run := snapshot.manifest.run:
            note = read_note(self._files, run.number)
            note = replace(note, started=note.started or run.started)
            self.last = self._standing(note, Signs(run.finished, bool(writer)))
        self.current = foremost(self.last, [self._standing(each, Signs()) for each in starting_notes(self._files)])

    def _standing(self, note: RunNote, signs: Signs) -> RunNote:
        if is_open(note) and note.dag_id and note.run_id:
            signs = signs._replace(dag_run=self._dag_run_state(note.dag_id, note.run_id))
        return standing(note, signs)

    def numbered(self, number: int) -> RunNote:
        if self.last and number == self.last.number:
            return self.last
        note = self._standing(read_note(self._files, number), Signs())
        return replace(note, state=RunState.INTERRUPTED) if note.state == RunState.RUNNING else note

    def latest(self, count: int) -> list[RunNote]:
        """The oldest first, without those that have left no record."""
        last = self.last.number if self.last else 0
        return [note for note in map(self.numbered, range(max(1, last - count + 1), last + 1)) if note.time]


def _hindrances(note: RunNote) -> str:
    found = {day.host: f"{day.host} was down ({day.reason})" for day in note.outages}
    for host, until in note.skipped.items():
        start = f"{found[host]} and" if host in found else host
        found[host] = f"{start} asked not to be called until {plain_time(until)}"
    others = f", and there was trouble with {counted(len(found) - 1, 'more host')}" if len(found) > 1 else ""
    return next(iter(found.values()), "") + others


def found_in_words(note: RunNote) -> str:
    """Empty until its rounds have ended."""
    if not note.ended:
        return ""
    hindrances = _hindrances(note)
    if note.has_checked_nothing:
        why = hindrances or ("no request succeeded" if note.failure else "nothing was due")
        return f"Nothing was checked: {why}."
    found = f"{changes_in_words(note.changes)}."
    if hindrances:
        return f"{found} Not all was checked: {hindrances}."
    return f"{found} Not asked for: {counted(note.not_due, 'stored page')}." if note.not_due else found


def outcome_in_words(note: RunNote) -> str:
    """For a list, which has room for one of the two: why it failed, or what it found."""
    is_explained = note.outages and note.reason == note.failure
    return found_in_words(note) if is_explained else note.reason or found_in_words(note)


def progress_in_words(note: RunNote | None, manifest: Manifest) -> str:
    run, segment = manifest.run, manifest.open_segment
    if not note:
        return "No run has begun."
    if not (run and note.number):
        if note.state != RunState.RUNNING:
            return "The latest run failed before its first round."
        return f"A run {_DOING.get(note.phase, 'starts its first round')}."
    done = counted(run.rounds_done, "round")
    if note.state != RunState.RUNNING:
        return f"Run {run.number} {'ended' if run.finished else 'stopped'} after {done}."
    if run.finished:
        return f"Run {run.number} has finished {done}, and {_DOING.get(note.phase, 'is about to end')}."
    if not segment:
        return f"Run {run.number} has finished {done} so far."
    of = f" of at most {run.rounds_done + left}" if (left := run.rounds_left) else ""
    urls = f"{counted(segment.urls, 'URL')} {WAITS_FOR[segment.stage]}"
    return f"Run {run.number} is in round {run.rounds_done + 1}{of}, with {urls}."


def first_changes(snapshot: Snapshot) -> Iterator[str]:
    """Of the last run."""
    from crawltune.storage.history.changes import some_changes

    counts = read_note(snapshot.files, snapshot.manifest.run.number).changes if snapshot.manifest.run else {}
    for kind in filter(counts.get, ("changed", "gone", "new")):
        changes, totals = some_changes(snapshot, None, kind, 0, NAMED_CHANGES)
        yield from (printable(f"  {kind}: {each.url}") for each in changes)
        if others := totals[kind] - len(changes):
            yield f"  and {others:,} more {kind}"
