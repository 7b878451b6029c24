"""What each run found new, changed or gone. The table tells it for the last; a file keeps it for each earlier one."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator

import pyarrow as pa
from msgspec import Struct

from crawltune import batches
from crawltune.errors import BadInputError
from crawltune.policy import changes
from crawltune.storage import parquet
from crawltune.storage.files import Files
from crawltune.storage.records import schema_of, to_table
from crawltune.storage.snapshot import Snapshot
from crawltune.storage.texts import TEXT_PLACE

RUNS = "runs"


class Change(Struct, gc=False):
    url: str
    change: str
    diff: str
    fields: str  # JSON: `old` and `new` of each that differs


_SCHEMA = schema_of(Change)


def _name(run: int) -> str:
    return f"{run:06d}.parquet"


def _change(url: str, kind: str, diff: str | None, old_fields: str | None, fields: str | None) -> Change:
    sides = {"new": (None, fields), "changed": (old_fields or fields, fields), "gone": (fields, None)}[kind]
    old, new = (json.loads(side or "{}") for side in sides)
    values = {
        name: {"old": old.get(name), "new": new.get(name)} for name in old | new if old.get(name) != new.get(name)
    }
    return Change(url, kind, diff if diff and kind == "changed" else "", json.dumps(values))


def _of_last_run(snapshot: Snapshot) -> Iterator[pa.Table]:
    assert snapshot.manifest.run
    since = snapshot.manifest.run.changes_since
    changed = (
        changes.changes_since(rows, since) for rows in snapshot.pages.scan(("url", *changes.COLUMNS, *TEXT_PLACE))
    )
    for rows in snapshot.texts.join(changed, ("diff", "old_fields", "fields")):
        found = batches.rows(rows.select(["url", "change", "diff", "old_fields", "fields"]))
        yield to_table(Change, [_change(*row) for row in found])


def _write(files: Files, name: str, tables: Iterator[pa.Table]) -> None:
    parquet.write(files, f"{RUNS}/{name}.part", _SCHEMA, tables)
    files.rename(f"{RUNS}/{name}.part", f"{RUNS}/{name}")


def keep_changes(snapshot: Snapshot) -> None:
    """Before anything overwrites what the table says of the last run."""
    if (run := snapshot.manifest.run) and _name(run.number) not in snapshot.files.names(RUNS):
        _write(snapshot.files, _name(run.number), _of_last_run(snapshot))


def read_changes(snapshot: Snapshot, number: int | None) -> Iterator[pa.Table]:
    if not (last := snapshot.manifest.run):
        raise BadInputError("This crawl has had no run yet.")
    if (number := number or last.number) > last.number:
        raise BadInputError(f"There is no run {number}: the last is run {last.number}.")
    if _name(number) in snapshot.files.names(RUNS):
        return parquet.read(snapshot.files, f"{RUNS}/{_name(number)}", _SCHEMA)
    if number < last.number:
        raise BadInputError(f"The changes of run {number} were not kept. `export --changed-since` goes by time.")
    return _of_last_run(snapshot)


def forget_changes(files: Files, without: Callable[[pa.Table], pa.Table]) -> None:
    for name in (name for name in files.names(RUNS) if name.endswith(".parquet")):
        if any(len(without(rows)) < len(rows) for rows in parquet.read(files, f"{RUNS}/{name}", _SCHEMA, ["url"])):
            _write(files, name, map(without, parquet.read(files, f"{RUNS}/{name}", _SCHEMA)))
