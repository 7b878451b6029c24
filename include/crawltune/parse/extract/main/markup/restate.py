"""The repairs, in their order. Each costs next to nothing on a page that does not need it."""

from __future__ import annotations

from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

from crawltune.parse.extract.main.markup import (
    code,
    folds,
    formulas,
    hidden,
    icons,
    neighbours,
    notes,
    raised,
    streamed,
    struck,
)
from crawltune.parse.extract.main.markup.census import Page

_REPAIRS = (
    streamed.put_in_place,
    folds.label_tabs,
    folds.open_accordions,
    formulas.as_tex,
    code.without_line_numbers,
    notes.mark_admonitions,
    notes.keep_footnotes,
    notes.show_ticks,
    hidden.drop_unshown,
    icons.mark_rows,
    icons.name_in_cells,
    hidden.keep_sense,
    raised.drop_readings,
    raised.spell_out,
    neighbours.set_apart,
    struck.mark,
)


def restate(tree: LexborHTMLParser, utf8: bytes) -> None:
    """Changes the tree, which was parsed from `utf8`. Call it once."""
    page = Page(tree, utf8)
    for repair in _REPAIRS:
        with suppress(RecursionError):
            repair(page)
