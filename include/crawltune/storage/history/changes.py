"""What each run found new, changed or gone. The table tells it for the last; a file keeps it for each earlier one."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from crawltune.errors import BadInputError
from crawltune.model.values import Time
from crawltune.policy import changes
from crawltune.storage import parquet
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.history.run_notes import RUNS, read_note
from crawltune.storage.records import schema_of, to_records, to_table
from crawltune.support import batches


class Change(Struct, gc=False):
    url: str
    change: str
    diff: str
    fields: str  # JSON: `old` and `new` of each that differs
    time: Time | None = None


_SCHEMA = schema_of(Change)


def _name(run: int) -> str:
    return f"{run:06d}.parquet"


def _change(url: str, kind: str, diff: str | None, old_fields: str | None, fields: str | None, time: float) -> Change:
    sides = {"new": (None, fields), "changed": (old_fields or fields, fields), "gone": (fields, None)}[kind]
    old, new = (json.loads(side or "{}") for side in sides)
    values = {
        name: {"old": old.get(name), "new": new.get(name)} for name in old | new if old.get(name) != new.get(name)
    }
    return Change(url, kind, diff if diff and kind == "changed" else "", json.dumps(values), time)


def _in_table(snapshot: Snapshot) -> Iterator[pa.Table]:
    assert snapshot.manifest.run
    since = snapshot.manifest.run.changes_since
    return (
        changes.changes_since(rows, since)
        for rows in snapshot.pages.changed(since, ("url", *changes.COLUMNS, *TEXT_PLACE))
    )


def _with_diffs(snapshot: Snapshot, changed: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for rows in snapshot.texts.join(changed, ("diff", "old_fields", "fields")):
        found = batches.rows(rows.select(["url", "change", "diff", "old_fields", "fields", "change_time"]))
        yield to_table(Change, [_change(*row) for row in found])


def _write(files: Files, name: str, tables: Iterator[pa.Table]) -> None:
    parquet.write(files, f"{RUNS}/{name}.part", _SCHEMA, tables)
    files.rename(f"{RUNS}/{name}.part", f"{RUNS}/{name}")


def keep_changes(snapshot: Snapshot) -> None:
    """Before anything overwrites what the table says of the last run."""
    if (run := snapshot.manifest.run) and _name(run.number) not in snapshot.files.names(RUNS):
        _write(snapshot.files, _name(run.number), _with_diffs(snapshot, _in_table(snapshot)))


def _kept(snapshot: Snapshot, number: int | None) -> Iterator[pa.Table] | None:
    """None if the table tells it."""
    if not (last := snapshot.manifest.run):
        raise BadInputError("This crawl has had no run yet.")
    if (number := number or last.number) > last.number:
        raise BadInputError(f"There is no run {number}: the last is run {last.number}.")
    if _name(number) in snapshot.files.names(RUNS):
        return parquet.read(snapshot.files, f"{RUNS}/{_name(number)}", _SCHEMA)
    if number < last.number:
        raise BadInputError(
            f"The changes of run {number} were not kept (see storage.keep.runs). `export --changed-since` goes by time."
        )
    return None


def read_changes(snapshot: Snapshot, number: int | None) -> Iterator[pa.Table]:
    return _kept(snapshot, number) or _with_diffs(snapshot, _in_table(snapshot))


def runs_since(snapshot: Snapshot, since: float) -> range:
    """Those that may have found changes from that time on."""
    last = first = snapshot.manifest.run.number if snapshot.manifest.run else 0
    start = snapshot.manifest.run.started if snapshot.manifest.run else 0.0
    while first > 1 and start > since and (read_note(snapshot.files, first - 1).ended or since) >= since:
        first -= 1
        start = _earliest(snapshot, first) or start
    return range(first, last + 1)


def _earliest(snapshot: Snapshot, number: int) -> float | None:
    return min(filter(None, (pc.min(rows["time"]).as_py() for rows in read_changes(snapshot, number))), default=None)


def changes_from(snapshot: Snapshot, runs: range, since: float) -> Iterator[pa.Table]:
    """With a column `run`. What an interrupted run has found is also its successor's, and comes once."""
    told = set[tuple[str, float]]()
    for number in runs:
        ended = read_note(snapshot.files, number).ended
        for rows in read_changes(snapshot, number):
            found = [each for each in to_records(Change, rows) if (each.time or ended or since) >= since]
            found = [each for each in found if (each.url, each.time) not in told]
            told.update((each.url, each.time) for each in found if each.time and not ended)
            yield to_table(Change, found).append_column("run", pa.repeat(number, len(found)))


def some_changes(
    snapshot: Snapshot, number: int | None, kind: str, start: int, count: int
) -> tuple[list[Change], Counter[str]]:
    """A stretch of those of one kind, and how many there are of each."""
    kept = _kept(snapshot, number)
    totals = Counter[str]()

    def of_kind(rows: pa.Table) -> pa.Table:
        totals.update(batches.counts(rows["change"]))
        return rows.filter(pc.field("change") == kind)

    shown, _ = batches.window(map(of_kind, kept or _in_table(snapshot)), start, count)
    return [
        each for rows in (shown if kept else _with_diffs(snapshot, shown)) for each in to_records(Change, rows)
    ], totals


def changes_of(snapshot: Snapshot, url: str, runs: int) -> list[tuple[int, Change]]:
    """What the last so many runs found of one page, the latest first."""
    found = []
    run = snapshot.manifest.run
    names = snapshot.files.names(RUNS)
    for number in range(run.number, max(0, run.number - runs), -1) if run else ():
        tables: Iterable[pa.Table] = ()
        if _name(number) in names:
            path = f"{RUNS}/{_name(number)}"
            urls = pa.chunked_array(
                [c for t in parquet.read(snapshot.files, path, _SCHEMA, ["url"]) for c in t["url"].chunks], pa.string()
            )
            if (row := pc.index(urls, url).as_py()) >= 0:
                tables = parquet.pick(snapshot.files, path, _SCHEMA, [row])
        elif run and number == run.number:
            tables = _with_diffs(snapshot, [changes.changes_since(snapshot.pages.look_up(url), run.changes_since)])
        found += [(number, each) for rows in tables for each in to_records(Change, rows)]
    return found


def forget_changes(files: Files, without: Callable[[pa.Table], pa.Table]) -> None:
    for name in (name for name in files.names(RUNS) if name.endswith(".parquet")):
        if any(len(without(rows)) < len(rows) for rows in parquet.read(files, f"{RUNS}/{name}", _SCHEMA, ["url"])):
            _write(files, name, map(without, parquet.read(files, f"{RUNS}/{name}", _SCHEMA)))
