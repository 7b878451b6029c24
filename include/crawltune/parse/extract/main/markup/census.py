"""What a page holds, found once for all repairs. A search for each would cost more than parsing."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

_TAGS = (
    "aside, button, del, details, footer, input, math, mjx-container, pre, ruby, s, script, strike, style, sub, sup, "
    "table, template, [role]"
)
_CLASSES = re.compile(rb"""class\s*=\s*("[^"<>]*|'[^'<>]*|[^\s<>]*)""")
_UNQUOTED = bytes.maketrans(b"\"'\t\n", b"    ")


class Page:
    def __init__(self, tree: LexborHTMLParser, utf8: bytes) -> None:
        self.tree, self.utf8 = tree, utf8
        self._classes = (
            b" ".join((b"", *set(_CLASSES.findall(utf8)), b"")).translate(_UNQUOTED).lower().decode(errors="replace")
        )
        self._by_tag: dict[str | None, list[LexborNode]] = defaultdict(list)
        self._by_role: dict[str | None, list[LexborNode]] = defaultdict(list)
        for node in {node.mem_id: node for node in tree.css(_TAGS)}.values():
            self._by_tag[node.tag].append(node)
            self._by_role[node.attrs.get("role")].append(node)

    def tags(self, *names: str) -> list[LexborNode]:
        """As the page came, for those in `_TAGS`."""
        return [node for name in names for node in self._by_tag[name]]

    def roles(self, name: str) -> list[LexborNode]:
        return self._by_role[name]

    @cached_property
    def sheet(self) -> str:
        """The page's own style sheets for a screen."""
        return "".join(node.text() for node in self.tags("style") if self._is_for_screen(node))

    @staticmethod
    def _is_for_screen(style: LexborNode) -> bool:
        is_fallback = style.parent is not None and style.parent.tag == "noscript"
        return not is_fallback and (style.attrs.get("media") or "all") in ("all", "screen")

    def names(self, *parts: str) -> bool:
        """Whether a class may hold one of these, in lower case."""
        return any(part in self._classes for part in parts)

    def classes(self, pattern: re.Pattern[str]) -> list[str]:
        """What its group matches in the classes, which have a space on either side."""
        return sorted(set(pattern.findall(self._classes)))

    def has_class(self, name: str) -> bool:
        return f" {name} " in self._classes

    def classed(self, *parts: str) -> list[LexborNode]:
        """The elements with one of these in a class."""
        selector = ",".join(f'[class*="{part}" i]' for part in parts if part in self._classes)
        return list({node.mem_id: node for node in self.tree.css(selector)}.values()) if selector else []
