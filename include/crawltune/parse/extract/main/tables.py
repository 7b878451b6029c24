"""The tables of data among some lines, with each cell in its column. Main text and Markdown both follow this."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.edits import children, value
from crawltune.parse.extract.main.outline import Box, Outline

_LONGEST_CELL = 300  # characters, in a table of data that has no header
_LONGEST_REPEATED = 100  # characters
_MOST_PLACES = 30  # for each cell. Spans can ask for millions


@dataclass(slots=True, eq=False)
class Cell:
    node: LexborNode
    numbers: Sequence[int]  # of its chosen lines
    text: str


Row = list[Cell | None]  # a short cell stands in each place that it spans


@dataclass(slots=True)
class Grid:
    rows: list[Row]
    numbers: list[int]  # of the lines in its cells


def within(numbers: list[int], box: Box | None) -> list[int]:
    return numbers[bisect_left(numbers, box.start) : bisect_left(numbers, box.end)] if box else []


def _span(cell: LexborNode, name: str, most: int) -> int:
    if not (given := value(cell, name).strip()).isdecimal() or len(given) > 6:
        return 1
    return min(int(given), most) or (most if name == "rowspan" else 1)


def _placed(groups: list[list[list[Cell]]]) -> list[Row] | None:
    """A span ends with its group of rows. None if they take up too much room."""
    room = _MOST_PLACES * sum(len(row) for group in groups for row in group)
    left = room
    found: list[dict[int, Cell | None]] = []
    for group in groups:
        rows: list[dict[int, Cell | None]] = [{} for _ in group]
        for top, cells in enumerate(group):
            column, is_alone = 0, len(cells) == 1 and not rows[top]
            for cell in cells:
                while column in rows[top]:
                    column += 1
                width, height = _span(cell.node, "colspan", 20), _span(cell.node, "rowspan", len(group) - top)
                if (left := left - width * height) < 0:
                    return None
                if width * height > 1:
                    again = cell if len(cell.text) <= _LONGEST_REPEATED and not (is_alone and width > 1) else None
                    for row in rows[top : top + height]:
                        row.update(dict.fromkeys(range(column, column + width), again))
                rows[top][column] = cell
                column += width
        found += (row for row, cells in zip(rows, group, strict=True) if not cells or _is_wanted(cells))
    firsts = {cell: column for row in found for column, cell in sorted(row.items(), reverse=True) if cell}
    columns = sorted(set(firsts.values()))
    return [[row.get(column) for column in columns] for row in found] if len(found) * len(columns) <= room else None


def _is_wanted(cells: list[Cell]) -> bool:
    return any(cell.numbers or cell.node.css_first("img") for cell in cells)


def _row_groups(table: LexborNode) -> Iterator[list[LexborNode]]:
    for part in children(table):
        if part.tag in ("thead", "tbody", "tfoot"):
            yield [row for row in children(part) if row.tag == "tr"]


def _grid(outline: Outline, table: Box, numbers: list[int], boxes: dict[int, Box]) -> Grid | None:
    """None for a table that only places things, or holds what a row of Markdown cannot."""
    if value(table.node, "role") == "presentation" or any(
        each.mem_id != table.node.mem_id and within(numbers, boxes.get(each.mem_id))
        for each in table.node.css("h1, h2, table")
    ):
        return None
    if any("\n" in outline.lines[number].text for number in numbers):
        return None

    def cell(node: LexborNode) -> Cell:
        own = within(numbers, boxes.get(node.mem_id))
        return Cell(node, own, " ".join(outline.lines[number].text.replace("\t", " ") for number in own))

    groups = [
        [[cell(node) for node in children(row) if node.tag in ("td", "th")] for row in group]
        for group in _row_groups(table.node)
    ]
    cells = [each for group in groups for row in group for each in row if each.numbers]
    held = [number for each in cells for number in each.numbers]
    if len(cells) < 2 or held != numbers[-len(held) :]:  # only a caption may stand outside, and before them
        return None
    if not table.node.css_first("th") and any(len(each.text) > _LONGEST_CELL for each in cells):
        return None
    rows = _placed(groups)
    return Grid(rows, held) if rows and len(rows[0]) > 1 else None


def grids_of(outline: Outline, numbers: list[int]) -> dict[int, Grid]:
    """By the `mem_id` of their table. `numbers` is sorted."""
    tables = [(box, own) for box in outline.boxes if box.tag == "table" and len(own := within(numbers, box)) > 1]
    boxes = {box.node.mem_id: box for box in outline.boxes} if tables else {}
    return {box.node.mem_id: grid for box, own in tables if (grid := _grid(outline, box, own, boxes))}


def filled(rows: list[list[str]]) -> list[list[str]]:
    """Without the columns that are empty."""
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    return [list(row) for row in zip(*columns, strict=True)]
