"""Some lines of a page as the lines of its main text."""

from __future__ import annotations

from collections.abc import Iterable

from crawltune.parse.extract.main.outline import Outline
from crawltune.parse.extract.main.tables import filled, grids_of


def texts_of(outline: Outline, numbers: Iterable[int]) -> list[str]:
    """A table's row is one line, with a tab before each column but the first."""
    chosen = sorted(set(numbers))
    texts = {number: [outline.lines[number].text] for number in chosen}
    for grid in grids_of(outline, chosen).values():
        rows = filled([[cell.text if cell else "" for cell in row] for row in grid.rows])
        texts |= {number: [] for number in grid.numbers}
        texts[grid.numbers[0]] = ["\t".join(row).rstrip("\t") for row in rows if any(row)]
    return [text for some in texts.values() for text in some]
