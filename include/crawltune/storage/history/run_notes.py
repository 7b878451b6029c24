"""What is worth knowing of each run after it has ended. No page depends on it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct

from crawltune.model.run import Problem
from crawltune.storage.fs import Files

RUNS, CHANGES = "runs", "changes"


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
    interval_file: str | None = None  # in which a scheduled run recorded its changes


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


def _files_by_run(files: Files) -> list[tuple[int, str]]:
    """Notes, and the changes that lie beside them."""
    return sorted((int(stem), name) for name in files.names(RUNS) if (stem := name.partition(".")[0]).isdecimal())


def oldest_noted(files: Files, default: int) -> int:
    return next((number for number, _ in _files_by_run(files)), default)


def forget_runs(files: Files, last: int) -> None:
    """The oldest goes last, so that it still shows there is work if this is cut off."""
    for number, name in reversed(_files_by_run(files)):
        if number <= last:
            if name.endswith(".json") and (recorded := read_note(files, number).interval_file):
                files.delete(f"{CHANGES}/{PurePosixPath(recorded).stem}.parquet")
            files.delete(f"{RUNS}/{name}")
