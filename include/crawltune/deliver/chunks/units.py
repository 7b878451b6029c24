"""The smallest parts into which Markdown may be cut: its blocks, and the parts of those that are too large."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

_SENTENCE = re.compile(r"(?<=[.!?] )(?=\S)|(?<=[。！？\n])(?=\S)")
_WORD = re.compile(r"(?<=\s)(?=\S)")
_CONTAINERS = ("bullet_list_open", "ordered_list_open", "list_item_open", "blockquote_open")


class Seam(IntEnum):
    """What lies before a unit. The lowest is cut first."""

    SECTION = 0  # always cut
    BLOCK = 1
    PART = 2  # of a list or a quote
    LINE = 3  # or sentence
    LEAD_IN = 4  # a heading, or a line that ends in a colon. It belongs to what follows it
    WORD = 5


class Frame(NamedTuple):
    """What each piece of a block repeats: a fence, or a table's header."""

    head: str
    tail: str


class Unit(NamedTuple):
    text: str  # with the white space that follows it
    seam: Seam
    headings: tuple[str, ...] = ()
    frame: Frame | None = None
    opens: bool = False  # it is the first in its frame

    @property
    def depth(self) -> int:
        """Code and JSON are best cut before a line that starts something at the left."""
        if not self.frame or self.opens:
            return 0
        start = self.text.lstrip()[:1]
        return 2 * (len(self.text) - len(self.text.lstrip())) + (start in ")]}") if start else 1000


@cache
def _parser(*, blocks_only: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return parser.disable(["inline", "text_join"]) if blocks_only else parser


def _plain(heading: str) -> str:
    (inline,) = _parser(blocks_only=False).parseInline(heading)
    return " ".join("".join(token.content or " " * ("break" in token.type) for token in inline.children or ()).split())


def _pieces(
    text: str, room: int, seam: Seam, patterns: Sequence[re.Pattern[str]] = (_SENTENCE, _WORD)
) -> Iterator[tuple[str, Seam]]:
    if len(text.rstrip()) <= room:
        yield text, seam
    elif not patterns:
        yield from ((text[start : start + room], Seam.WORD if start else seam) for start in range(0, len(text), room))
    else:
        inner = Seam.LINE if patterns[0] is _SENTENCE else Seam.WORD
        for number, part in enumerate(filter(None, patterns[0].split(text))):
            yield from _pieces(part, room, inner if number else seam, patterns[1:])


def _framed(kind: str, lines: list[str], size: int, seam: Seam) -> list[Unit]:
    """Empty if it is no code or table, or if its frame would leave too little room."""
    end = len(lines) - next((n for n, line in enumerate(reversed(lines)) if line.strip(" >\n")), 0)
    is_closed = kind == "fence" and end > 1 and bool(re.fullmatch(r"[ >]*(?:`{3,}|~{3,})\s*", lines[end - 1]))
    start = 1 if kind == "fence" else 2
    frame = Frame("".join(lines[:start]), lines[end - 1].rstrip() if is_closed else "")
    room = size - len(frame.head) - len(frame.tail) - 1
    if kind not in ("fence", "table_open") or room < size / 5 or not (body := lines[start : end - is_closed]):
        return []
    pieces = (
        piece
        for number, line in enumerate(body)
        for piece in _pieces(line, room, Seam.LINE if number else seam, [_WORD])
    )
    return [Unit(text, own, (), frame, not number) for number, (text, own) in enumerate(pieces)]


def _blocks(tokens: Sequence[Token], start: int, end: int) -> Iterator[tuple[Sequence[Token], int, int]]:
    """The outermost of them, each with its tokens and with its lines up to the next."""
    firsts = [
        n for n, token in enumerate(tokens) if token.level == tokens[0].level and token.nesting >= 0 and token.map
    ]
    starts = [start, *((tokens[n].map or [start])[0] for n in firsts[1:]), end]
    for (first, following), lines in zip(pairwise([*firsts, len(tokens)]), pairwise(starts), strict=False):
        yield tokens[first:following], *lines


def _of_block(tokens: Sequence[Token], lines: list[str], start: int, end: int, size: int, seam: Seam) -> list[Unit]:
    text = "".join(lines[start:end])
    if (
        len(text.rstrip()) > size
        and tokens[0].type in _CONTAINERS
        and (inner := list(_blocks(tokens[1:-1], start, end)))
    ):
        parts = (_of_block(own, lines, a, b, size, Seam.PART if n else seam) for n, (own, a, b) in enumerate(inner))
        return [unit for units in parts for unit in units]
    if len(text.rstrip()) > size and (units := _framed(tokens[0].type, lines[start:end], size, seam)):
        return units
    return [Unit(*piece) for piece in _pieces(text, size, seam)]


def _after(unit: Unit) -> Seam:
    return Seam.LEAD_IN if unit.text.rstrip().endswith((":", "：", ":**")) else Seam.BLOCK


def units_of(markdown: str, size: int) -> list[Unit]:
    """None is longer than `size`, with its frame."""
    lines = [f"{line}\n" for line in markdown.split("\n")]
    blocks = list(_blocks(_parser(blocks_only=True).parse(markdown.replace("\r", " ")), 0, len(lines)))
    if not blocks:
        return [Unit(*piece) for piece in _pieces(markdown, size, Seam.SECTION)] if markdown.strip() else []
    units: list[Unit] = []
    path: dict[str, str] = {}  # by tag
    follows_heading = False
    for tokens, start, end in blocks:
        is_heading = tokens[0].type == "heading_open"
        if is_heading:
            path = {tag: text for tag, text in path.items() if tag < tokens[0].tag}
            path[tokens[0].tag] = _plain(tokens[1].content)[:size]
        seam = Seam.LEAD_IN if follows_heading else Seam.SECTION if is_heading or not units else _after(units[-1])
        headings = tuple(filter(None, path.values()))
        units += [unit._replace(headings=headings) for unit in _of_block(tokens, lines, start, end, size, seam)]
        follows_heading = is_heading
    return units
