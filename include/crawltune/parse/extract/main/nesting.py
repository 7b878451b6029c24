"""Blocks of Markdown put together as lists, quotations, definitions and tables."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.edits import value
from crawltune.parse.extract.main.tables import Cell, Row, filled

_NO_PARAGRAPH = re.compile(r"```|[>|#]|- |\d+[.)] |\*\*\*$")


def _indented(text: str, first: str, other: str) -> str:
    head, *rest = text.split("\n")
    return "\n".join((first + head, *(other + line if line else other.rstrip() for line in rest)))


def quoted(blocks: list[str]) -> list[str]:
    return [_indented("\n\n".join(blocks), "> ", "> ")] if blocks else []


def defined(blocks: list[str], definition: list[str]) -> None:
    """Adds it below its term after a colon, as the dialects that have definition lists write it."""
    has_term = bool(blocks) and not _NO_PARAGRAPH.match(blocks[-1])
    if has_term and definition and not _NO_PARAGRAPH.match(definition[0]):
        blocks[-1] += "\n: " + definition.pop(0)
    blocks += definition


def _item(blocks: list[str]) -> str:
    """Only a list of bullets, or one that counts from 1, may follow a paragraph with no empty line."""
    is_tight = len(blocks) == 2 and blocks[1].startswith(("- ", "1. ")) and not _NO_PARAGRAPH.match(blocks[0])
    return ("\n" if is_tight else "\n\n").join(blocks)


def _number(node: LexborNode, name: str, default: int) -> int:
    return int(given) if re.fullmatch(r"-?[0-9]{1,8}", given := value(node, name).strip()) else default


def list_of(node: LexborNode, children: list[tuple[LexborNode, list[str]]]) -> list[str]:
    """Each item has the number that it has on the page. What is no `li` belongs to the item before it."""
    step = -1 if "reversed" in node.attrs else 1
    number = _number(node, "start", sum(child.tag == "li" for child, _ in children) if step < 0 else 1) - step
    items: list[tuple[int, list[str]]] = []
    before: list[str] = []
    for child, blocks in children:
        if child.tag == "li":
            number = _number(child, "value", number + step)
            items.append((number, blocks))
        else:
            (items[-1][1] if items else before).extend(blocks)
    written: list[str] = []
    last, sign = None, "."
    for number, blocks in (item for item in items if item[1]):
        if last not in (None, number - 1):  # another sign starts a new list, or a reader would count on
            sign = ")" if sign == "." else "."
        marker = f"{number}{sign} " if node.tag == "ol" and number >= 0 else "- "
        written.append(_indented(_item(blocks), marker, " " * len(marker)))
        last = number
    return before + [("\n\n" if any("\n\n" in item for item in written) else "\n").join(written)] * bool(written)


def _is_header(row: Row) -> bool:
    cells = [cell.node for cell in row if cell and cell.numbers]
    return all(
        cell.tag == "th" or ((group := cell.parent and cell.parent.parent) and group.tag == "thead") for cell in cells
    )


def table_of(grid: list[Row], texts: dict[Cell | None, str]) -> str:
    """A table without a header gets an empty one, since its first row is data."""
    grid = [row for row in grid if any(texts[cell] for cell in row)]
    if not (rows := filled([[texts[cell].replace("|", "\\|") for cell in row] for row in grid])):
        return ""
    header = rows.pop(0) if _is_header(grid[0]) else [""] * len(rows[0])
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
