"""How a run stands. One that was killed, or marked as failed, could not write that into its record."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from crawltune.model.run_note import RunNote, RunState

STOPPED_IN_AIRFLOW = "Its run in Airflow was marked as failed, or has failed in a task that left no reason."


class Signs(NamedTuple):
    """What shows from outside whether a run goes on."""

    is_finished: bool = False  # by the manifest
    has_writer: bool = False
    dag_run: str | None = None  # the state of its run in Airflow, if that could be asked


def closing_state(note: RunNote) -> RunState:
    if note.reason:
        return RunState.FAILED
    return RunState.SKIPPED if note.skipped and note.has_checked_nothing else RunState.SUCCEEDED


def is_open(note: RunNote) -> bool:
    return note.state == RunState.RUNNING or not (note.state or note.ended or note.reason)


def standing(note: RunNote, signs: Signs) -> RunNote:
    """The record, with the state that holds now."""
    if not is_open(note) or (signs.is_finished and not note.state):
        return replace(note, state=note.state or closing_state(note))
    if signs.dag_run == "failed":
        return replace(note, state=RunState.FAILED, error=STOPPED_IN_AIRFLOW)
    # A chain of rounds outlives the DAG run that began it, so a run that has succeeded tells nothing.
    goes_on = signs.has_writer or signs.dag_run in ("queued", "running")
    return replace(note, state=RunState.RUNNING if goes_on else RunState.INTERRUPTED)


def foremost(last: RunNote | None, starting: Sequence[RunNote]) -> RunNote | None:
    """The run that gives a crawl its state. Of one that never began, only a failure or a sign of life counts."""
    notes = [each for each in starting if each.state != RunState.INTERRUPTED] + ([last] if last else [])
    if last and last.state == RunState.RUNNING:
        return last
    return max(notes, key=lambda each: (each.state == RunState.RUNNING, each.time), default=None)
