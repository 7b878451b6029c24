"""Admonitions, footnotes and the ticks of a list of tasks."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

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
_KINDS = (*_GRAVE, "note", "tip", "hint", "info")
_FAMILY = re.compile(r"(?<!\S)(?:(?:theme-)?admonition(?:block)?|callout|markdown-alert)(?!\S)")
_TITLE = re.compile(r"title|heading|header", re.IGNORECASE)
_CANDIDATE = re.compile("|".join(("admonition", "callout", "markdown-alert", *_KINDS)))
_BACK = "a.footnote-backref, a.footnote-back, a.reversefootnote, [data-footnote-backref], .mw-cite-backlink, .backrefs"


def _title_of(box: LexborNode) -> LexborNode | None:
    first = next(iter(children(box)), None)
    is_title = first and (first.tag in ("summary", "h3", "h4", "h5") or _TITLE.search(value(first, "class")))
    return first if first and is_title and len(words(first)) < 200 else None


def mark_admonitions(tree: LexborHTMLParser, utf8: bytes) -> None:
    """Each becomes a quotation under a bold title, which says so if it is a warning."""
    named = tree.css("div.note, div.tip, div.warning, div.caution, div.important") if b'"title"' in utf8 else []
    if any(name in utf8 for name in (b"admonition", b"callout", b"markdown-alert")):
        named += tree.css(".admonition, .theme-admonition, .admonitionblock, .callout, .markdown-alert")
    for box in {node.mem_id: node for node in named + tree.tags("details") + tree.tags("aside")}.values():
        if not _CANDIDATE.search(classes := value(box, "class")) or box.tag not in ("div", "aside", "details"):
            continue
        title = _title_of(box)
        kind = next((kind for kind in _KINDS if kind in re.split(r"[\s_-]+", classes)), "")
        is_plain = kind in classes.split() and (title is not None or box.tag == "aside")
        if not (is_plain or (_FAMILY.search(classes) and (kind or "admonition" in classes))):
            continue
        label = words(title) if title else ""
        if kind and (not label or (kind in _GRAVE and kind not in label.lower())):
            label = f"{kind.title()}: {label}".removesuffix(": ")
        if title is not None:
            remove(title)
        quotation = wrap_content(tree, box if box.tag == "div" else rename(tree, box, "div"), "blockquote")
        prepend(quotation, element(tree, "p", element(tree, "strong", label)))


def keep_footnotes(tree: LexborHTMLParser, utf8: bytes) -> None:
    """They are content also in an `aside` or a `footer`. The arrows that lead back are not."""
    if not any(name in utf8 for name in (b"ootnote", b"doc-endnotes", b"mw-cite-backlink")):
        return
    for node in tree.css(_BACK):
        remove(node)
    for node in tree.tags("aside") + tree.tags("footer"):
        if re.search("footnote|endnote", f"{value(node, 'class')} {value(node, 'role')} {node.id}"):
            reveal(rename(tree, node, "div"))
    for link in tree.css("a.footnote-ref, a.footnote-reference, [role=doc-noteref]"):
        if (mark := words(link)).isalnum() and link.css_first("sup") is None:
            fill(link, f"[{mark}]")


def show_ticks(tree: LexborHTMLParser, utf8: bytes) -> None:
    for box in tree.css("li input[type=checkbox][disabled]") if b"task-list" in utf8 else ():
        if any("task-list" in value(above, "class") for above in ancestors(box, 4)):
            replace(box, "[x] " if "checked" in box.attrs else "[ ] ")
