"""Icons that state something: a tick in a table's cell, or a cross before what a plan lacks."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import ancestors, fill, replace, text_beside, value, words
from crawltune.parse.extract.main.roles import is_unseen

TICK, CROSS = "✓", "✗"
_ICON = ":is(svg, i:empty, span:empty, input[type=checkbox][disabled])"
_FAMILY = r"(?:fa|bi|bx|ph|ti|mdi|lucide|feather|octicon|glyphicon|dashicons|icons?)-(?:(?:circle|square)-)?"
_TICK = re.compile(r"(?<![a-z])(?:check(?:mark|ed)?|tick|yes)(?![a-z])")
_UNDONE = re.compile(r"unchecked|blank|disabled|inactive|\b(?:off|not)\b")  # beside "check"
_SHAPES = r"(?:-(?:circle|square|fill|outline|thick|mark|lg|o))*"
_SURE_CROSS = re.compile(rf"(?<= ){_FAMILY}(?:x|xmark|times|cross|close|cancel){_SHAPES}(?= )")
_CROSS = re.compile(rf"{_SURE_CROSS.pattern}|(?<![a-z])(?:xmark|cross|close)(?![a-z])|[ -]no ")
_CONTROLS = frozenset(("a", "button", "label", "summary"))  # where a cross means "delete"
_WRAPPERS = 4
_LONGEST_NAME = 60  # characters


def _sign(icon: LexborNode) -> str:
    if icon.tag == "input":
        return TICK if "checked" in icon.attrs else CROSS
    use = icon.css_first("use") or icon
    names = f" {value(icon, 'class')} {value(icon, 'data-icon')} {value(use, 'href')} {value(use, 'xlink:href')} "
    if _CROSS.search(names := names.lower()):
        return CROSS
    return TICK if _TICK.search(names) and not _UNDONE.search(names) else ""


def _holder(icon: LexborNode, *tags: str) -> LexborNode | None:
    found = next((each for each in ancestors(icon, _WRAPPERS) if each.tag in tags or each.tag in _CONTROLS), None)
    return found if found is not None and found.tag in tags else None


def _unseen_words(cell: LexborNode) -> str | None:
    """What it holds for screen readers. None if it also has text for the eye."""
    marked = [node for node in cell.css("[class]") if is_unseen(value(node, "class"))]
    said = " ".join(map(words, marked or cell.css("svg title")))
    return said if "".join(said.split()) == "".join(cell.text().split()) else None


def _label(icon: LexborNode, cell: LexborNode) -> str:
    for node in (icon, *ancestors(icon, _WRAPPERS)):
        if name := value(node, "aria-label").strip() or value(node, "title").strip():
            return name if len(name) <= _LONGEST_NAME else ""
        if node.mem_id == cell.mem_id:
            break
    return ""


def _drawing(icon: LexborNode) -> str:
    """Its shape, unless it is marked as an ornament."""
    is_ornament = any(value(each, "aria-hidden") == "true" for each in (icon, *ancestors(icon, 1)))
    return "" if is_ornament else " ".join(value(path, "d") for path in icon.css("path"))


def name_in_cells(page: Page) -> None:
    """An empty cell would say "no". Drawings without any name are numbered, so that a reader can tell them apart."""
    cells: dict[int, tuple[LexborNode, list[LexborNode]]] = {}
    for icon in page.tree.css(f"td {_ICON}, td :is(.sr-only, .visually-hidden)") if page.tags("table") else ():
        if (cell := _holder(icon, "td")) is not None:
            cells.setdefault(cell.mem_id, (cell, []))[1].append(icon)
    drawings: dict[str, str] = {}

    def numbered(drawing: str) -> str:
        return drawing and drawings.setdefault(drawing, f"[icon {len(drawings) + 1}]")

    for cell, icons in cells.values():
        if cell.css_first("img, td td") is None and (unseen := _unseen_words(cell)) is not None:
            names = (_label(icon, cell) or _sign(icon) or numbered(_drawing(icon)) for icon in icons)
            if said := unseen or " ".join(dict.fromkeys(filter(None, names))):
                fill(cell, said)


def _leads_item(icon: LexborNode) -> bool:
    item = _holder(icon, "li")
    return item is not None and not text_beside(icon, "prev").strip() and not icon.text().strip() and bool(words(item))


def mark_in_lists(page: Page) -> None:
    """Only in a list that has a cross, since elsewhere ticks are mere bullets."""
    selector = ", ".join(f"li .{name}" for name in page.classes(_SURE_CROSS))
    items = (_holder(icon, "li") for icon in (page.tree.css(selector) if selector else ()) if _leads_item(icon))
    lists = {item.parent.mem_id: item.parent for item in items if item is not None and item.parent is not None}
    for icon in [icon for each in lists.values() for icon in each.css(_ICON) if _leads_item(icon)]:
        if sign := _sign(icon):
            replace(icon, f"{sign} ")
