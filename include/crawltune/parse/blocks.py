"""Keeps the text of neighbouring blocks apart.

The parser joins text nodes either all with spaces, which breaks `<b>W</b>ord`, or all without, which joins
`<p>one</p><p>two</p>`. Marking blocks in the tree costs a Python call for each, more than parsing does. So a tab goes
before each block tag in the source instead. It is white space to HTML, and URL parsing drops it.
"""

from __future__ import annotations

from functools import cache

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

_LETTER = np.zeros(256, np.intp)  # 0 ends a name
_LETTER[ord("a") : ord("z") + 1] = _LETTER[ord("A") : ord("Z") + 1] = np.arange(1, 27)
_LETTER[ord("0") : ord("9") + 1] = 27
_LETTER[[ord("-"), ord(":")]] = 28


def _lookup_table(tags: str) -> NDArray[np.bool_]:
    table = np.zeros((32, 32, 32), bool)
    for tag in tags.split():
        codes = [int(_LETTER[byte]) for byte in (tag + " ").encode()[:3]]
        table[tuple(codes)] = True  # for `p` that is two indices: whatever follows the end of the name
    return table


_IS_BLOCK, _IS_CONTAINER = _lookup_table(BLOCK_TAGS), _lookup_table(_CONTAINER_TAGS)


def _flattened(source: NDArray[np.uint8], tags: NDArray[np.intp], names: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Containers below MAX_DEPTH as `br`, which keeps their text and links.

    The parser looks through all open elements at each block: 100,000 unclosed `div` tags take it most of a minute.
    """
    opens = names == tags + 1
    depth = np.cumsum(np.where(opens, 1, -1))
    depth -= np.minimum.accumulate(np.minimum(depth, 0))  # a stray end tag closes nothing
    deep = names[opens & (depth > MAX_DEPTH)]
    if len(deep):
        source[deep], source[deep + 1] = b"br"
        source[deep[_LETTER[source[deep + 2]] > 0] + 2] = ord(" ")  # the rest of a longer name becomes an attribute
    return source


class TagNames:
    """Which elements a page may have. Asking here is far quicker than a search of the tree that finds none."""

    def __init__(self, letters: tuple[NDArray[np.intp], ...]) -> None:
        self._codes = (letters[0] << 10 | letters[1] << 5 | letters[2]).astype(">u2").tobytes().decode("utf-16-be")

    def count(self, tag: str) -> int:
        """The start and end tags that begin like this name, which has three letters or more."""
        return self._codes.count(_code(tag))

    def __contains__(self, tag: str) -> bool:
        return _code(tag) in self._codes


@cache
def _code(tag: str) -> str:
    first, second, third = (int(_LETTER[byte]) for byte in tag.encode()[:3])
    return chr(first << 10 | second << 5 | third)


def separate_blocks(html: bytes, gap: bytes = b"\t") -> tuple[bytes, TagNames]:
    source = np.frombuffer(bytearray(html.replace(b"\xff", b"\xfe") + b"\0\0\0\0"), np.uint8)
    tags = np.flatnonzero(source == ord("<"))
    names = tags + 1 + (source[tags + 1] == ord("/"))
    letters = _LETTER[source[names]], _LETTER[source[names + 1]], _LETTER[source[names + 2]]
    blocks = tags[_IS_BLOCK[letters]]
    if len(blocks) > 2 * MAX_DEPTH:  # fewer are quick however they nest
        containers = _IS_CONTAINER[letters]
        source = _flattened(source, tags[containers], names[containers])
    source[blocks] = 0xFF  # like 0xFE never valid in UTF-8, so it can serve as a mark
    return source[:-4].tobytes().replace(b"\xff", gap + b"<"), TagNames(letters)
