"""Several crawls at a glance, from their manifests and their runs' records."""

from __future__ import annotations

from collections.abc import Mapping

from crawltune.errors import BadInputError, CrawlError
from crawltune.model.page import LIVE
from crawltune.model.run_note import RunNote, RunState
from crawltune.model.values import Json
from crawltune.report.runs import DagRunState, Runs, outcome_in_words, progress_in_words, unasked
from crawltune.report.status import status
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.folder import name_of
from crawltune.storage.catalog.lease import current_holder
from crawltune.storage.catalog.manifest import Manifest
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files, open_files
from crawltune.storage.history.run_log import starting_notes
from crawltune.support.words import plain_time, printable


def opened(files: Files) -> Snapshot:
    """A crawl whose first run has not begun has no manifest, and is shown as an empty one."""
    if not folder.latest(files) and starting_notes(files):
        return Snapshot(files, Manifest("", 1))
    return folder.snapshot(files)


def overview(snapshot: Snapshot, runs: Runs) -> Json:
    found, note = status(snapshot), runs.current
    state = note.state if note and note.state != RunState.SUCCEEDED else "idle"
    words = outcome_in_words(note) if note and note.state != RunState.RUNNING else ""
    return {
        **found,
        "state": state,
        "failure": note.reason if note and note.state == RunState.FAILED else None,
        "last_run": words or progress_in_words(note, snapshot.manifest),
        "time": max(snapshot.manifest.time, note.time if note else 0),
        "pages": sum(found["statuses"][s] for s in LIVE),
    }


def crawls_in(root: Files) -> dict[str, Files]:
    """The folders that may be crawls, by name; or the root itself, if it is one."""
    names = [entry.name for entry in root.list("") if entry.is_folder]
    if folder.MANIFESTS in names:
        return {name_of(root.location): root}
    return {name: open_files(f"{root.location.rstrip('/')}/{name}") for name in names}


def overviews(crawls: Mapping[str, Files], dag_run_state: DagRunState = unasked) -> list[tuple[Json, RunNote | None]]:
    """The latest first, each with the run that gives it its state."""
    rows: list[tuple[Json, RunNote | None]] = []
    for name, files in crawls.items():
        try:
            runs = Runs(snapshot := opened(files), current_holder(files), dag_run_state)
            rows.append(({"name": name, **overview(snapshot, runs)}, runs.current))
        except BadInputError:
            continue  # not a crawl, or not yet
        except (CrawlError, OSError) as error:
            rows.append(({"name": name, "state": "damaged", "error": str(error), "time": 0}, None))
    return sorted(rows, key=lambda row: -row[0]["time"])


def crawls_text(rows: list[Json]) -> str:
    width = max(5, *(len(row["name"]) for row in rows))
    lines = [f"{'crawl':<{width}}  {'state':<12}{'pages':>11}{'URLs':>12}{'MB':>10}{'runs':>6}  last written"]
    for row in rows:
        figures = row.get("error") or (
            f"{row['pages']:>11,}{row['urls']:>12,}{row['warc_bytes'] / 1e6:>10,.1f}"
            f"{row['run']['number'] if row['run'] else 0:>6,}  {plain_time(row['time'])}"
        )
        lines.append(f"{row['name']:<{width}}  {row['state']:<12}{figures}")
    return "\n".join(map(printable, lines))
