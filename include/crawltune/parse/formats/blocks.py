"""Keeps the text of neighbouring blocks apart.

A parser joins text nodes either all with spaces, which breaks `<b>W</b>ord`, or all without, which joins
`<p>one</p><p>two</p>`. Marking blocks in the tree costs a Python call for each, more than parsing does. So a tab goes
before each block tag in the source instead. It is white space to HTML, and URL parsing drops it.
"""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

# The first three letters tell each of these from every inline element.
BLOCK_TAGS = (
    "address article aside blockquote br button caption center dd details dialog dir div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol optgroup option p pre section "
    "select summary table td textarea th tr ul"
)
# Blocks that only their own end tag closes, so that a template which forgets it nests them ever deeper.
_CONTAINER_TAGS = "article aside blockquote center details div dl fieldset figure footer menu nav ol section table ul"
MAX_DEPTH = 2000
# These are empty, or the next of their kind closes them. Single letters are mostly a script's `i<n`.
_FLAT_TAGS = (
    "area base br circle col dd dt ellipse embed hr img input li link meta option param path polygon rect source stop "
    "td th tr track use wbr a c d e f h j k l m n o p r t v w x y z"
)
_SAFE_DEPTH = 120  # a table opens four elements
_STRUCTURE = re.compile(
    rb"(?i)<(/?)(?!(?:a|area|base|body|embed|frame|frameset|head|html|iframe|img|link|meta|noembed|noframes|object|"
    rb"script|style|svg|template|textarea|title|xmp)[\s/>])[a-z][\w:-]*+"
)

_LETTER = np.zeros(256, np.intp)  # 0 ends a name
_LETTER[ord("a") : ord("z") + 1] = _LETTER[ord("A") : ord("Z") + 1] = np.arange(1, 27)
_LETTER[ord("0") : ord("9") + 1] = 27
_LETTER[[ord("-"), ord(":")]] = 28


def _lookup_table(tags: str) -> NDArray[np.bool_]:
    table = np.zeros((32, 32, 32), bool)
    for tag in tags.split():
        codes = [int(_LETTER[byte]) for byte in (tag + " ").encode()[:3]]
        table[tuple(codes)] = True  # for `p` that is two indices: whatever follows the end of the name
    return table.ravel()


_IS_BLOCK, _IS_CONTAINER = _lookup_table(BLOCK_TAGS), _lookup_table(_CONTAINER_TAGS)
_IS_NAME = np.repeat([0 < first <= 26 for first in range(32)], 1024)
_NESTS = np.outer(_IS_NAME & ~_lookup_table(_FLAT_TAGS), [1, -1]).astype(np.int8).ravel()  # a start and an end tag
_TWO_LETTERS = (
    (_LETTER[None, :] << 10 | _LETTER[:, None] << 5).astype(np.uint16).ravel()
)  # by two bytes, little end first


def _flatten(source: NDArray[np.uint8], tags: NDArray[np.intp], names: NDArray[np.intp]) -> None:
    """Makes containers below MAX_DEPTH `br`, which keeps their text and links.

    The parser looks through all open elements at each block: 100,000 unclosed `div` tags take it most of a minute.
    """
    opens = names == tags + 1
    depth = np.cumsum(np.where(opens, 1, -1))
    depth -= np.minimum.accumulate(np.minimum(depth, 0))  # a stray end tag closes nothing
    deep = names[opens & (depth > MAX_DEPTH)]
    if len(deep):
        source[deep], source[deep + 1] = b"br"
        source[deep[_LETTER[source[deep + 2]] > 0] + 2] = ord(" ")  # the rest of a longer name becomes an attribute


class _Source:
    """A page, with the place of each tag in it."""

    def __init__(self, html: bytes) -> None:
        self._marked = bytearray().join((html.replace(b"\xff", b"\xfe"), b"\0\0\0\0"))
        self.bytes = source = np.frombuffer(self._marked, np.uint8)
        self.tags = (source == ord("<")).nonzero()[0]
        self.is_end = source[1:].take(self.tags) == ord("/")
        self.names = self.tags + 1 + self.is_end
        pairs = np.ndarray(len(source) - 1, "<u2", self._marked, strides=(1,))
        self.codes = _LETTER.take(source[2:].take(self.names)) | _TWO_LETTERS.take(pairs[self.names])

    def separated(self, gap: bytes) -> bytearray:
        self.bytes[self.tags.compress(_IS_BLOCK.take(self.codes))] = 0xFF  # like 0xFE never valid in UTF-8
        separated = self._marked.replace(b"\xff", gap + b"<")
        del separated[-4:]
        return separated


def separate_blocks(html: bytes, gap: bytes = b"\t") -> bytes:
    """For a tree whose structure matters."""
    source = _Source(html)
    containers = _IS_CONTAINER.take(source.codes)
    _flatten(source.bytes, source.tags[containers], source.names[containers])
    return bytes(source.separated(gap))


def for_text_and_links(html: bytes) -> bytes | bytearray:
    """Their parser misplaces what lies below 512 open elements, so a page that may be that deep loses its structure."""
    source = _Source(html)
    separated = source.separated(b"\t")
    depth = _NESTS.take(source.codes << 1 | source.is_end).cumsum()
    is_deep = len(depth) and depth.max() > _SAFE_DEPTH + min(0, depth.min())
    if is_deep and (depth - np.minimum.accumulate(np.minimum(depth, 0))).max() > _SAFE_DEPTH:
        return _STRUCTURE.sub(rb"<\1wbr", separated)
    return separated
