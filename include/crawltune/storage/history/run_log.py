"""Keeps a run's record. It lies in `starting/` under the run's key until the run has a number."""

from __future__ import annotations

import re
import time
import uuid
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from crawltune.errors import CrawlError
from crawltune.model.run_note import AirflowTask, Phase, RunNote, RunState
from crawltune.model.values import DAY
from crawltune.policy.runs import closing_state
from crawltune.storage.catalog.folder import STARTING, latest
from crawltune.storage.fs import Files
from crawltune.storage.history.run_notes import read_note, write_note

LONGEST_ERROR = 2000  # characters
_LONGEST_WAIT = 7 * DAY  # for a turn. An older record is that of a run which was stopped as it waited
_SECRET = re.compile(r"(?<=://)[^\s/]*:\S*(?=@)|(?i:(?<=password=)|(?<=secret=)|(?<=token=)|(?<=key=))[^\s&'\"]+")


def without_secrets(text: str) -> str:
    return _SECRET.sub("***", text)


def starting_notes(files: Files) -> list[RunNote]:
    """Of the runs that wait for their turn, or have failed before they began."""
    notes = []
    for name in files.names(STARTING):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            notes += [msgspec.json.decode(files.read(f"{STARTING}/{name}"), type=RunNote)] * name.endswith(".json")
    return notes


class RunLog:
    """All the processes of one run give the same `key`. It needs no lease, since no other run writes that record."""

    def __init__(self, files: Files, key: str = "", dag_id: str | None = None, run_id: str | None = None) -> None:
        self._files = files
        self._blank = RunNote(0, key or uuid.uuid4().hex, dag_id, run_id, RunState.RUNNING, Phase.INPUT, time.time())

    def _starting(self) -> RunNote | None:
        return next((each for each in starting_notes(self._files) if each.key == self._blank.key), None)

    def read(self) -> RunNote:
        manifest = latest(self._files)  # which refuses a folder that is not a crawl's
        if note := self._starting():
            return note
        last = read_note(self._files, manifest.run.number) if manifest and manifest.run else None
        # A run that an earlier release began has no key.
        is_own = last and (last.key == self._blank.key or (not last.key and self._is_same_dag_run(last)))
        return last if last and is_own else self._blank

    def _is_same_dag_run(self, note: RunNote) -> bool:
        return bool(note.run_id) and (note.dag_id, note.run_id) == (self._blank.dag_id, self._blank.run_id)

    def _write(self, note: RunNote) -> RunNote:
        if note.number:
            write_note(self._files, note)
        else:
            self._files.publish(f"{STARTING}/{note.key}.json", msgspec.json.encode(note), replace=True)
        return note

    def _forget_others(self) -> None:
        """Those that this run supersedes."""
        for note in starting_notes(self._files):
            if note.key != self._blank.key and (note.closed or note.started < time.time() - _LONGEST_WAIT):
                self._files.delete(f"{STARTING}/{note.key}.json")

    def enter(self, phase: Phase) -> None:
        """It also opens a closed record again, as when a failed task is cleared."""
        note = self.read()
        if phase == Phase.INPUT:  # the whole run starts over
            note = self._blank
        self._write(replace(note, state=RunState.RUNNING, phase=phase, closed=None, error=None, failed_task=None))

    def begin(self, number: int) -> None:
        """The manifest has given the run this number, which is that of an interrupted run if it takes one up."""
        own, before = self._starting() or self._blank, read_note(self._files, number)
        rejects = {"rejected_seeds": before.rejected_seeds, "rejects": before.rejects}
        self._write(replace(self._blank, number=number, phase=Phase.ROUNDS, started=own.started, **rejects))
        self.withdraw()
        self._forget_others()

    def withdraw(self) -> None:
        """A run that has nothing to do leaves no record."""
        if self._starting():
            self._files.delete(f"{STARTING}/{self._blank.key}.json")

    def close(self) -> RunNote:
        note = self.read()
        return self._write(replace(note, state=closing_state(note), closed=time.time()))

    def stop(self, error: str | None, task: AirflowTask | None = None) -> None:
        """Without an error, it was interrupted. The first reason stands, and a failure to store it hides none."""
        with suppress(CrawlError, OSError):
            if (note := self.read()).closed:
                return
            error = error and without_secrets(error)[:LONGEST_ERROR]
            state = RunState.FAILED if error else RunState.INTERRUPTED
            self._write(replace(note, state=state, closed=time.time(), error=error, failed_task=task))
            if not note.number:
                self._forget_others()
