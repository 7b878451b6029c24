"""A crawl's pages and changes, run by run, as the heights of columns."""

from __future__ import annotations

from typing import NamedTuple

from crawltune.storage.history.run_notes import RunNote


class Column(NamedTuple):
    note: RunNote
    pages: float  # in percent of the most
    changes: dict[str, float]


class Chart(NamedTuple):
    columns: list[Column]
    most_pages: int
    most_changes: int


def chart(notes: list[RunNote]) -> Chart | None:
    """All the pages of a first run are new, which would dwarf the changes of the others. So it sets no scale."""
    if not notes:
        return None
    pages = max(1, *(note.pages for note in notes))
    later = [note for note in notes if note.number > 1] or notes
    changes = max(1, *(sum(note.changes.values()) for note in later))

    def column(note: RunNote) -> Column:
        counts = note.changes if note in later else {}
        return Column(
            note, 100 * note.pages / pages, {kind: 100 * count / changes for kind, count in sorted(counts.items())}
        )

    return Chart(list(map(column, notes)), pages, changes)
