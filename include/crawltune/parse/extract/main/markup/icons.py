"""Icons that state something: a tick in a table's cell, or a cross before what a plan lacks."""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import (
    FOR_READERS,
    ancestors,
    fill,
    start_text_with,
    text_beside,
    value,
    words,
)
from crawltune.parse.extract.main.roles import is_hidden, is_unseen

TICK, CROSS, DASH = "✓", "✗", "\u2013"
_ICON = ":is(svg, i:empty, span:empty, input[type=checkbox][disabled])"
_IN_CELL = ", ".join((f"td {_ICON}", *(f"td .{name}" for name in FOR_READERS)))
_FAMILY = (
    r"(?:e-fa[rs]|fa|fe|la|bi|bxs?|ph|pi|ri|ti|mdi|uil|lni|ion-md|ion-ios|hero|lucide|feather"
    r"|(?:oct|glyph|dash|[a-z]+[-_]+)?icons?)"
)
_SHAPE = r"(?:circle|square|fill|outlined?|line|thick|mark|patch|double|alt|icon|lg|o|2)"


def _named(in_family: str, alone: str) -> re.Pattern[str]:
    """A whole class, between spaces."""
    name = rf"(?:{_FAMILY}[-_]+(?:{_SHAPE}-)?(?:{in_family})|{alone})"
    return re.compile(rf" ({name}(?:-?{_SHAPE})*)(?= )")


_SIGNS = {
    CROSS: _named("x|times|cross|close|cancel|remove|ban", "cross|xmark|no|(?:close|cancel|clear)(?=-?icon)"),
    TICK: _named("check|tick|ok|done|yes", "check|tick|yes|done(?=-?icon)"),
    DASH: _named("minus|dash", "minus"),
}
_UNDONE = re.compile(r" (?:is-)?(?:unchecked|disabled|inactive|off|false|flag|text-muted|text-gray-[123]00) ")
_CONTROLS = frozenset(("a", "button", "label", "summary"))  # where a cross means "delete"
_WRAPPERS = 6
_LONGEST_NAME, _LONGEST_ROW = 60, 200  # characters


def _sign(icon: LexborNode) -> str:
    if icon.tag == "input":
        return TICK if "checked" in icon.attrs else CROSS
    use = icon.css_first("use") or icon
    own = (value(icon, name) for name in ("class", "data-icon", "data-testid"))
    symbol = (value(use, "href") or value(use, "xlink:href")).rpartition("#")[2]
    names = f" {' '.join(own)} {symbol} ".lower()
    return "" if _UNDONE.search(names) else next((sign for sign, name in _SIGNS.items() if name.search(names)), "")


def _around(icon: LexborNode) -> list[LexborNode]:
    """The icon and its wrappers, up to a cell or an item. Nothing if it is hidden, or part of a control."""
    found = []
    for node in (icon, *ancestors(icon, _WRAPPERS)):
        if node.tag in _CONTROLS or is_hidden(node.attributes) or "invisible" in value(node, "class").split():
            return []
        found.append(node)
        if node.tag in ("td", "li"):
            break
    return found


def _unseen_words(cell: LexborNode) -> str | None:
    """What it holds for screen readers. None if it also has text for the eye."""
    marked = [node for node in cell.css("[class]") if is_unseen(value(node, "class"))]
    said = " ".join(map(words, marked or cell.css("svg title")))
    return said if "".join(said.split()) == "".join(cell.text().split()) else None


def _label(wrappers: list[LexborNode]) -> str:
    names = (value(node, name).strip() for node in wrappers for name in ("aria-label", "title"))
    return next((name for name in names if 0 < len(name) <= _LONGEST_NAME), "")


def name_in_cells(page: Page) -> None:
    """An empty cell would say "no". Drawings without any name are numbered, so that a reader can tell them apart."""
    cells: dict[int, list[list[LexborNode]]] = defaultdict(list)
    for icon in page.tree.css(_IN_CELL) if page.tags("table") else ():
        if (around := _around(icon)) and around[-1].tag == "td":
            cells[around[-1].mem_id].append(around)
    drawings: dict[str, str] = {}

    def numbered(icon: LexborNode) -> str:
        drawing = " ".join(value(path, "d") for path in icon.css("path"))
        drawing = drawing or (value(icon, "class") if icon.tag == "i" else "")
        return drawing and drawings.setdefault(drawing, f"[icon {len(drawings) + 1}]")

    for icons in cells.values():
        cell = icons[0][-1]
        if cell.css_first("img, td td") is not None or (unseen := _unseen_words(cell)) is None:
            continue
        said = [unseen] * bool(unseen)
        if not unseen or unseen.endswith(":"):
            names = Counter(_label(each[:-1]) or _sign(each[0]) or numbered(each[0]) for each in icons)
            said += (f"{n} \xd7 {name}" if n > 1 and name[0] == "[" else name for name, n in names.items() if name)
        if said:
            fill(cell, " ".join(said))


def _row_of(icon: LexborNode) -> LexborNode | None:
    """The item, the cell or the short block of text that it marks."""
    is_amid = all(text_beside(icon, side).strip() for side in ("prev", "next"))
    around = [] if is_amid else _around(icon)
    is_listed = bool(around) and around[-1].tag in ("td", "li")
    row = around[-1] if is_listed else next((node for node in around[1:] if words(node)), None)
    is_short = row is not None and not words(icon) and len(words(row)) <= _LONGEST_ROW
    return row if row is not None and is_short and _unseen_words(row) is None else None


def _group_of(row: LexborNode) -> LexborNode:
    return next((each for each in ancestors(row, 3) if row.tag != "td" or each.tag == "table"), row)


def mark_rows(page: Page) -> None:
    """Only where they differ. Ticks or dashes alone are mere bullets, and crosses alone close or delete."""
    selector = ", ".join(f".{name}" for sign in (CROSS, DASH) for name in page.classes(_SIGNS[sign]))
    rows = map(_row_of, page.tree.css(f"{_ICON}:is({selector})") if selector else ())
    for group in {(each := _group_of(row)).mem_id: each for row in rows if row is not None}.values():
        marked: dict[int, tuple[LexborNode, set[str]]] = {}
        for icon in group.css(_ICON):
            if (sign := _sign(icon)) and (row := _row_of(icon)) is not None and _group_of(row).mem_id == group.mem_id:
                marked.setdefault(row.mem_id, (row, set()))[1].add(sign)
        plain = [(row, signs.pop()) for row, signs in marked.values() if len(signs) == 1]
        if {TICK} < {sign for _, sign in plain}:
            for row, sign in plain:
                if sign != DASH or not words(row)[0].isdecimal():  # which would read as a negative number
                    start_text_with(row, f"{sign} ")
