"""The records of the runs that have a number. No page depends on them."""

from __future__ import annotations

from contextlib import suppress
from pathlib import PurePosixPath

import msgspec

from crawltune.model.run_note import RunNote
from crawltune.storage.fs import Files

RUNS, CHANGES = "runs", "changes"


def _path(number: int) -> str:
    return f"{RUNS}/{number:06d}.json"


def read_note(files: Files, number: int) -> RunNote:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(files.read(_path(number)), type=RunNote)
    return RunNote(number)


def write_note(files: Files, note: RunNote) -> None:
    files.publish(_path(note.number), msgspec.json.encode(note), replace=True)


def add_to_note(files: Files, number: int, **values: object) -> None:
    note = msgspec.structs.replace(old := read_note(files, number), **values)
    if note != old:
        write_note(files, note)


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
