"""A crawl's pages and changes, run by run, as the heights of columns."""

from __future__ import annotations

from typing import NamedTuple

from crawltune.model.run_note import RunNote, RunState


class Column(NamedTuple):
    note: RunNote
    pages: float  # in percent of the most
    changes: dict[str, float]
    is_blind: bool  # it checked nothing, although it had work. That is not the same as finding no change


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
        heights = {kind: 100 * count / changes for kind, count in sorted(counts.items())}
        is_blind = note.state not in (RunState.SUCCEEDED, RunState.RUNNING) and (
            note.has_checked_nothing or not note.ended
        )
        return Column(note, 100 * note.pages / pages, heights, is_blind)

    return Chart(list(map(column, notes)), pages, changes)
