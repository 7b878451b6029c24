"""What is worth knowing of each run after it has ended. No page depends on it."""

from __future__ import annotations

from contextlib import suppress

import msgspec
from msgspec import Struct

from crawltune.model.run import Problem
from crawltune.storage.files import Files

RUNS = "runs"


class RunNote(Struct):
    number: int
    dag_id: str | None = None  # of the Airflow run that asked for it
    run_id: str | None = None
    rejected_seeds: int = 0
    rejects: list[str] = []  # the first of those, with their reasons
    ended: float | None = None
    failure: str | None = None
    pages: int = 0  # that the crawl held at its end
    changes: dict[str, int] = {}
    shells: Problem | None = None


def _path(number: int) -> str:
    return f"{RUNS}/{number:06d}.json"


def read_note(files: Files, number: int) -> RunNote:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(files.read(_path(number)), type=RunNote)
    return RunNote(number)


def add_to_note(files: Files, number: int, **values: object) -> None:
    note = msgspec.structs.replace(old := read_note(files, number), **values)
    if note != old:
        files.publish(_path(number), msgspec.json.encode(note), replace=True)
