"""What a response says, and whether two say the same."""

from __future__ import annotations

from dataclasses import dataclass

from crawltune.parse.document import Document


@dataclass
class Content:
    kind: str
    document: Document
    fields: str | None = None  # JSON
    error: str | None = None


def says_the_same(old: Content, new: Content) -> bool:
    """For two bodies that differ. Of a file that gives no text, only the bytes are known."""
    one, other = old.document, new.document
    if one.listing or other.listing:
        return one.listing == other.listing
    if not (one.text or one.title) or one.is_cut or other.is_cut:
        return False
    return (one.title, one.text, old.fields) == (other.title, other.text, new.fields)
