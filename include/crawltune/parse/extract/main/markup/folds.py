"""Tabs and accordions: each panel is open, and stands after its label."""

from __future__ import annotations

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import (
    ancestors,
    children,
    element,
    prepend,
    remove,
    rename,
    reveal,
    sibling,
    value,
    words,
)

_TARGETS = ("aria-controls", "data-bs-target", "data-target", "href")
_TITLES = frozenset(("h1", "h2", "h3", "h4", "h5", "h6", "dt", "summary"))
_ACCORDION = re.compile(r"accordion|faq|collapsible|question|disclosure", re.IGNORECASE)
_MORE = re.compile(r"(?:read|show|see|view|load) (?:more|less|all|full)|(?:expand|collapse|open|close) all", re.I)
_CONTROL = re.compile(r"\b(?:menu|navigation|toggle|close|search|filters?|share|sidebar|cart)\b", re.IGNORECASE)
_SLIDE = re.compile(r"\W*\d?\W*|.*\bslide\b.*", re.IGNORECASE)


class _Targets:
    """Finds what a control opens. The ids are gathered only when one is asked for."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self._tree = tree
        self._by_id: dict[str | None, LexborNode] | None = None

    def of(self, control: LexborNode) -> LexborNode | None:
        for name in filter(None, (value(control, attribute).removeprefix("#") for attribute in _TARGETS)):
            if self._by_id is None:
                self._by_id = {node.id: node for node in reversed(self._tree.css("[id]"))}
            if name in self._by_id:
                return self._by_id[name]
        return None


def _label(control: LexborNode) -> str:
    for icon in control.css("svg, style, script")[::-1]:
        remove(icon)
    return words(control)


def _aria_tabs(page: Page) -> Iterator[tuple[LexborNode, LexborNode]]:
    """By a reference in either direction, or else by their order."""
    tabs, targets, panels = page.roles("tab"), _Targets(page.tree), page.roles("tabpanel")
    if page.names("tab-pane"):  # of Bootstrap
        tabs = tabs + page.tree.css(
            "[data-toggle=tab], [data-bs-toggle=tab], [data-toggle=pill], [data-bs-toggle=pill]"
        )
    labelled = {value(panel, "aria-labelledby") or None: panel for panel in panels}
    unpaired: dict[int, list[LexborNode]] = {}
    held: dict[int, list[LexborNode]] = {}
    for panel in panels:
        for above in ancestors(panel, 3):
            held.setdefault(above.mem_id, []).append(panel)
            if above.css_first("[role=tab]") is not None:
                break
    for tab in {tab.mem_id: tab for tab in tabs}.values():
        if (found := targets.of(tab) or (labelled.get(tab.id) if tab.id else None)) is not None:
            yield tab, found
        elif key := next((above.mem_id for above in ancestors(tab, 4) if above.mem_id in held), None):
            unpaired.setdefault(key, []).append(tab)
    for key, group in unpaired.items():
        if len(group) == len(held[key]):
            yield from zip(group, held[key], strict=True)


def _radio_tabs(page: Page) -> Iterator[tuple[LexborNode, LexborNode]]:
    """Each label stands before its panel, or all labels stand in one element and all panels in the next."""
    parents = (node.parent for node in page.tags("input") if value(node, "type") == "radio")
    for group in {node.mem_id: node for node in parents if node is not None and "tab" in value(node, "class")}.values():
        parts = [child for child in children(group) if child.tag != "input"]
        labels = [part for part in parts if part.tag == "label"]
        panels = [part for part in parts if part.tag != "label"]
        if not labels and len(parts) > 1:
            labels, panels = [part for part in children(parts[0]) if part.tag == "label"], children(parts[1])
        elif len(panels) == 1 < len(labels):
            panels = children(panels[0])
        if len(labels) == len(panels):
            yield from zip(labels, panels, strict=True)


def label_tabs(page: Page) -> None:
    tree, done = page.tree, set[int]()
    for tab, panel in [*_aria_tabs(page), *_radio_tabs(page)]:
        if _SLIDE.fullmatch(label := _label(tab)):
            continue
        if any(above.mem_id == tab.mem_id for above in (panel, *ancestors(panel))):
            continue
        reveal(panel)
        if panel.mem_id not in done and words(panel) and not any(each.tag in _TITLES for each in (tab, *children(tab))):
            prepend(panel, element(tree, "p", element(tree, "strong", label)))
            remove(tab)
        done.add(panel.mem_id)


def _is_question(button: LexborNode, label: str, near: list[LexborNode]) -> bool:
    """Other buttons act, or open a menu."""
    get = (attributes := button.attributes).get
    folds = "aria-expanded" in attributes or "aria-controls" in attributes
    folds |= "collapse" in (get("data-toggle"), get("data-bs-toggle"))
    is_named = any(_ACCORDION.search(value(node, "class")) for node in (button, *near))
    if label.endswith(("?", "\uff1f")) and (folds or is_named):
        return True
    if any(node.tag in _TITLES and words(node) == label for node in near):
        return True
    if get("aria-haspopup") not in (None, "false") or _CONTROL.search(label):
        return False
    if any(child.tag in _TITLES for child in button.traverse()) or _ACCORDION.search(get("class") or ""):
        return True
    return folds and (is_named or not get("class") or len(label.split()) > 2)


def open_accordions(page: Page) -> None:
    tree, targets = page.tree, _Targets(page.tree)
    others = [node for node in page.roles("button") if "aria-expanded" in node.attrs]
    if page.names("accordion", "collapse"):
        others += tree.css("a[aria-expanded], a[data-toggle=collapse], a[data-bs-toggle=collapse]")
    for button in {node.mem_id: node for node in page.tags("button") + others}.values():
        if not (label := words(button)) or value(button, "type") == "submit":
            continue
        near = list(ancestors(button, 2))
        if not (is_more := bool(_MORE.match(label))) and not _is_question(button, label, near):
            continue
        if any(above.tag in ("nav", "footer", "dialog") for above in ancestors(button)):
            continue
        panel = targets.of(button)
        if not is_more:
            title = next((node for node in near if node.tag in _TITLES), None)
            panel = panel or sibling(button, "next") or (sibling(near[0], "next") if near else None)
            if button.tag == "button" and (title or panel):
                rename(tree, button, "span" if title else "summary")
        if panel is not None:
            reveal(panel)
