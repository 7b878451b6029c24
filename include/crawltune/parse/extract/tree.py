"""The tree in which selectors, forms, assets and the main content are looked for."""

from __future__ import annotations

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from crawltune.parse.formats.blocks import MAX_DEPTH, separate_blocks


def plain_tree(utf8: bytes) -> LexborHTMLParser:
    """With its white space as it is. A page with few tags is quick however they nest."""
    source = separate_blocks(utf8, b"") if utf8.count(b"<") > 5 * MAX_DEPTH else utf8
    return LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)
