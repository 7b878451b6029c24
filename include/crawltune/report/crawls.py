"""Several crawls at a glance, from their manifests alone."""

from __future__ import annotations

from collections.abc import Mapping

from crawltune.errors import BadInputError, CrawlError
from crawltune.model.page import LIVE
from crawltune.model.values import Json
from crawltune.report.status import status
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.folder import name_of
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files, open_files
from crawltune.storage.history.run_notes import read_note
from crawltune.support.words import plain_time, printable


def overview(snapshot: Snapshot) -> Json:
    found = status(snapshot)
    run = snapshot.manifest.run
    failure = read_note(snapshot.files, run.number).failure if run and not found["writer"] else None
    state = (
        "running" if found["writer"] else "failed" if failure else "interrupted" if run and not run.finished else "idle"
    )
    return {
        **found,
        "state": state,
        "failure": failure,
        "time": snapshot.manifest.time,
        "pages": sum(found["statuses"][s] for s in LIVE),
    }


def crawls_in(root: Files) -> dict[str, Files]:
    """The folders that may be crawls, by name; or the root itself, if it is one."""
    names = [entry.name for entry in root.list("") if entry.is_folder]
    if folder.MANIFESTS in names:
        return {name_of(root.location): root}
    return {name: open_files(f"{root.location.rstrip('/')}/{name}") for name in names}


def overviews(crawls: Mapping[str, Files]) -> list[Json]:
    """The latest first."""
    rows = []
    for name, files in crawls.items():
        try:
            rows.append({"name": name, **overview(folder.snapshot(files))})
        except BadInputError:
            continue  # not a crawl, or not yet
        except (CrawlError, OSError) as error:
            rows.append({"name": name, "state": "damaged", "error": str(error), "time": 0})
    return sorted(rows, key=lambda row: -row["time"])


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
