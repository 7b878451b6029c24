"""Keeps the text of neighbouring blocks apart.

The parser joins text nodes either all with spaces, which breaks `<b>W</b>ord`, or all without, which joins
`<p>one</p><p>two</p>`. Marking blocks in the tree costs a Python call for each, more than parsing does. So a tab goes
before each block tag in the source instead. It is white space to HTML, and URL parsing drops it.
"""

from __future__ import annotations

import numpy as np

# The first three letters tell each of these from every inline element.
BLOCK_TAGS = (
    "address article aside blockquote br button caption center dd details dialog dir div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol optgroup option p pre section "
    "select summary table td textarea th tr ul"
)

_LETTER = np.zeros(256, np.intp)  # 0 ends a name
_LETTER[ord("a") : ord("z") + 1] = _LETTER[ord("A") : ord("Z") + 1] = np.arange(1, 27)
_LETTER[ord("0") : ord("9") + 1] = 27
_LETTER[[ord("-"), ord(":")]] = 28
_IS_BLOCK = np.zeros((32, 32, 32), bool)
for _tag in BLOCK_TAGS.split():
    _codes = [int(_LETTER[byte]) for byte in (_tag + " ").encode()[:3]]
    _IS_BLOCK[tuple(_codes)] = True  # for `p` that is two indices: whatever follows the end of the name


def separate_blocks(html: bytes) -> bytes:
    source = np.frombuffer(html + b"\0\0\0\0", np.uint8)
    tags = np.flatnonzero(source == ord("<"))
    names = tags + 1 + (source[tags + 1] == ord("/"))
    blocks = tags[_IS_BLOCK[_LETTER[source[names]], _LETTER[source[names + 1]], _LETTER[source[names + 2]]]]
    return np.insert(source[:-4], blocks, ord("\t")).tobytes()
