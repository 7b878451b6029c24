"""Text as Markdown that reads back as the same text. Only what could be taken for markup is escaped."""

from __future__ import annotations

import re

_IN_LINE = re.compile(
    r"[*`]|\\(?![^\W_]| \S)|<(?=[A-Za-z/!?]|\Z|[^\s<>]*@)|\](?=\()|&(?=#?\w+;)|~(?=~|\Z)|(?<=~)~|\A~"
    r"|(?<![^\W_])_|_(?![^\W_])"
)
_SPECIAL = re.compile(r"[*`\\<\]&~_]")
_ENTITIES = {"<": "&lt;", "]": "&#93;", "&": "&amp;"}
_AT_START = re.compile(
    r"^(?:\d{1,9}(?=[.)](?:\s|$))|(?=#{1,6}(?:\s|$)|>|[-+](?:\s|$)|[|: \t]*+[-=][-=|: \t]*+$"
    r"|\[(?:[^\]\\]|\\[\s\S]){0,999}+(?:\]:|\Z)))",
    re.MULTILINE,
)


def escaped(text: str) -> str:
    """For any place within a line."""
    if not _SPECIAL.search(text):
        return text
    return _IN_LINE.sub(lambda found: _ENTITIES.get(found[0]) or "\\" + found[0], text)


def with_safe_starts(markdown: str) -> str:
    """No line of it starts a heading, a list, a quotation, a rule, a table or a link's definition."""
    return _AT_START.sub(r"\g<0>\\", markdown)


def plain_markdown(text: str) -> str:
    """For a text that has no structure but its lines. Indentation goes, since it would make code of them."""
    return with_safe_starts("\n".join(escaped(line.strip()) for line in text.splitlines())).strip("\n")
