"""React sends the slow parts of a page last, in hidden elements, and a script moves each to its place."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import remove, reveal

_MOVE = re.compile(rb"""\$R[CRS]\(\s*["']([^"']{1,80})["']\s*,\s*["']([^"']{1,80})["']""")


def _remove_stand_in(slot: LexborNode) -> None:
    """It reaches to the comment `/$`, and may hold such pairs of comments itself."""
    found: list[LexborNode] = []
    depth, node = 0, slot.next
    while node is not None:
        mark = node.comment_content or ""
        if (depth := depth + mark.startswith("$") - (mark == "/$")) < 0:
            for each in found:
                remove(each)
            return
        found.append(node)
        node = node.next


def put_in_place(page: Page) -> None:
    if not (slots := {node.id: node for node in page.tags("template") if ":" in (node.id or "")}):
        return
    pairs = [(one.decode(errors="replace"), other.decode(errors="replace")) for one, other in _MOVE.findall(page.utf8)]
    partners = dict(pairs) | {other: one for one, other in pairs}
    for part in page.tree.css('[hidden][id*="S:"], [hidden] > [id*="S:"], [hidden] > * > tr[id*="S:"]'):
        name = part.id or ""
        names = (partners.get(name), name.replace("S:", "B:"), name.replace("S:", "P:"))
        slot = next((slots.pop(each) for each in names if each in slots), None)
        if slot is None or any(each.mem_id == slot.mem_id for each in part.css("template")):
            reveal(part)
            continue
        if "P:" not in (slot.id or ""):
            _remove_stand_in(slot)
        for child in list(part.iter(include_text=True)):
            slot.insert_before(child, move=True)
