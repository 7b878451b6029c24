"""Admonitions, footnotes and the ticks of a list of tasks."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import (
    ancestors,
    children,
    element,
    fill,
    prepend,
    remove,
    rename,
    replace,
    reveal,
    value,
    words,
    wrap_content,
)

_GRAVE = ("danger", "warning", "caution", "important", "attention")
_KINDS = (*_GRAVE, "note", "tip", "hint", "info")  # the last is also the name of much else
_FAMILY = re.compile(r"(?<!\S)(?:(?:theme-)?admonition(?:block)?|callout|markdown-alert)(?!\S)")
_TITLE = re.compile(r"title|heading|header", re.IGNORECASE)
_CANDIDATE = re.compile("|".join(("admonition", "callout", "markdown-alert", *_KINDS)))
_BACK = "a.footnote-backref, a.footnote-back, a.reversefootnote, [data-footnote-backref], .mw-cite-backlink, .backrefs"


def _title_of(box: LexborNode) -> LexborNode | None:
    first = next(iter(children(box)), None)
    is_title = first and (first.tag in ("summary", "h3", "h4", "h5") or _TITLE.search(value(first, "class")))
    return first if first and is_title and len(words(first)) < 200 else None


def mark_admonitions(page: Page) -> None:
    """Each becomes a quotation under a bold title, which says so if it is a warning."""
    tree = page.tree
    named = page.classed(
        "admonition", "callout", "markdown-alert", *(kind for kind in _KINDS[:-1] if page.has_class(kind))
    )
    for box in {node.mem_id: node for node in named + page.tags("details", "aside")}.values():
        if not _CANDIDATE.search(classes := value(box, "class")) or box.tag not in ("div", "aside", "details"):
            continue
        title = _title_of(box)
        kind = next((kind for kind in _KINDS if kind in re.split(r"[\s_-]+", classes)), "")
        is_plain = kind in classes.split() and (
            box.tag == "details" or (kind != "info" and (title or box.tag == "aside"))
        )
        if not (is_plain or (_FAMILY.search(classes) and (kind or "admonition" in classes))):
            continue
        label = words(title) if title else ""
        if kind and (not label or (kind in _GRAVE and kind not in label.lower())):
            label = f"{kind.title()}: {label}".removesuffix(": ")
        if title is not None:
            remove(title)
        quotation = wrap_content(tree, box if box.tag == "div" else rename(tree, box, "div"), "blockquote")
        prepend(quotation, element(tree, "p", element(tree, "strong", label)))


def keep_footnotes(page: Page) -> None:
    """They are content also in an `aside` or a `footer`. The arrows that lead back are not."""
    tree, has_notes = page.tree, page.names("footnote", "mw-cite-backlink")
    for node in tree.css(_BACK) if has_notes else ():
        remove(node)
    for node in page.tags("aside", "footer"):
        if re.search("footnote|endnote", f"{value(node, 'class')} {value(node, 'role')} {node.id}"):
            reveal(rename(tree, node, "div"))
    for link in page.roles("doc-noteref") + (tree.css("a.footnote-ref, a.footnote-reference") if has_notes else []):
        if (mark := words(link)).isalnum() and link.css_first("sup") is None:
            fill(link, f"[{mark}]")


def show_ticks(page: Page) -> None:
    for box in page.tree.css("li input[type=checkbox][disabled]") if page.names("task-list") else ():
        if any("task-list" in value(above, "class") for above in ancestors(box, 4)):
            replace(box, "[x] " if "checked" in box.attrs else "[ ] ")
