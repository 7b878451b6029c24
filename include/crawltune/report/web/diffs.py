"""Marks the words in which a diff's old and new lines differ."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

MOST_WORDS = 600  # of a line, counting the gaps. Matching takes quadratic time
LEAST_ALIKE = 0.4  # lines that share less are other lines, and marks would only be noise
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)

Piece = tuple[str, bool]  # some text, and whether it has changed


class Line(NamedTuple):
    sign: str
    pieces: list[Piece]


def _plain(line: str) -> Line:
    return Line(line[:1], [(line[1:], False)])


def _marked(old: str, new: str) -> tuple[Line, Line]:
    before, after = _WORD.findall(old[1:]), _WORD.findall(new[1:])
    if max(len(before), len(after)) > MOST_WORDS:
        return _plain(old), _plain(new)
    steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    lost = [("".join(before[start:end]), step != "equal") for step, start, end, _, _ in steps if end > start]
    gained = [("".join(after[start:end]), step != "equal") for step, _, _, start, end in steps if end > start]
    if sum(len(text) for text, has_changed in lost if not has_changed) < LEAST_ALIKE * (min(len(old), len(new)) - 1):
        return _plain(old), _plain(new)
    return Line("-", lost), Line("+", gained)


def marked_lines(lines: list[str]) -> Iterator[Line]:
    """In each edit, the nth line that went is compared with the nth that came."""
    for is_edit, group in groupby(lines, lambda line: line[:1] in ("-", "+")):
        own = list(group)
        if not is_edit:
            yield from map(_plain, own)
            continue
        old, new = ([line for line in own if line[0] == sign] for sign in "-+")
        pairs = [_marked(*pair) for pair in zip(old, new, strict=False)]
        for side, texts in enumerate((old, new)):
            yield from (pair[side] for pair in pairs)
            yield from map(_plain, texts[len(pairs) :])
