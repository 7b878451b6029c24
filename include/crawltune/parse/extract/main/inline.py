"""Pieces of text, each with its style, as one run of Markdown."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from enum import Enum, auto
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from crawltune.parse.formats.plain import escaped


class Kind(Enum):
    TEXT = auto()
    CODE = auto()
    MARKUP = auto()  # written as it is
    BREAK = auto()


class Style(NamedTuple):
    """From the outside in, as the marks nest."""

    link: str = ""
    struck: bool = False
    strong: bool = False
    stressed: bool = False


Piece = tuple[Kind, str, Style]
_Token = tuple[Kind, str]
_OPEN_ANGLE = re.compile(r"<(?=[^\s<>]*\Z)")  # with what follows, it could be a mail address
_STRESS = (Kind.MARKUP, "*")
_MARKS = ("", "~~", "**", "*")


def fence_for(code: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", code)), default=0))


def _shared(one: Style, other: Style) -> Style:
    if one == other:
        return one
    same = next(level for level in range(len(one)) if one[level] != other[level])
    return Style._make((*one[:same], *Style()[same:]))  # the marks within the one that ends there end too


def _spaced(pieces: list[Piece], line_break: str) -> list[Piece]:
    """White space is a piece of its own, in the style that both neighbours share, so that marks touch their words."""
    found: list[Piece] = []
    gap, is_code_gap = "", True
    for kind, text, style in pieces:
        if kind is Kind.BREAK:
            gap = line_break
            continue
        if text[:1].isspace():
            gap, is_code_gap = gap or " ", is_code_gap and kind is Kind.CODE
        if not (core := " ".join(text.split())):
            continue
        if gap and found:
            in_code = is_code_gap and kind is found[-1][0] is Kind.CODE and style == found[-1][2]
            gap_kind = Kind.MARKUP if gap != " " else Kind.CODE if in_code else Kind.TEXT
            found.append((gap_kind, gap, _shared(found[-1][2], style)))
        found.append((kind, core, style))
        gap = " " * text[-1].isspace()
        is_code_gap = not gap or kind is Kind.CODE
    return found


def _edge(token: _Token, place: int) -> str:
    return "`" if token[0] is Kind.CODE else token[1][place]


def _flanks(inner: str, outer: str) -> bool:
    """Whether CommonMark takes a mark between these two characters for one."""
    return outer.isspace() or unicodedata.category(outer)[0] in "PS" or unicodedata.category(inner)[0] not in "PS"


def _marked(pieces: list[Piece], level: int) -> list[_Token]:
    if not any(any(style[level:]) for style in {piece[2] for piece in pieces}):
        return [(kind, text) for kind, text, _ in pieces]
    runs = [(key, _marked(list(run), level + 1)) for key, run in groupby(pieces, lambda piece: piece[2][level])]
    for place, (key, run) in enumerate(runs if level == _MARKS.index("**") else ()):
        if not key and ((place and run[0] == _STRESS) or (place + 1 < len(runs) and run[-1] == _STRESS)):
            run[:] = (token for token in run if token != _STRESS)  # its mark would run into a neighbour's
    found: list[_Token] = []
    for place, (key, run) in enumerate(runs):
        if not key:
            found += run
        elif level == 0:
            if found and found[-1][0] is Kind.TEXT and found[-1][1].endswith("!"):  # or it would be an image
                found[-1:] = [(Kind.TEXT, found[-1][1][:-1]), (Kind.MARKUP, "\\!")]
            found.append((Kind.MARKUP, f"[{''.join(_written(run, in_link=True))}]({key})"))
        else:
            before = _edge(found[-1], -1) if found else " "
            after = _edge(runs[place + 1][1][0], 0) if place + 1 < len(runs) else " "
            fits = _flanks(_edge(run[0], 0), before) and _flanks(_edge(run[-1], -1), after)
            if fits and (level == 1 or "*" not in (before, after)):
                found += [(Kind.MARKUP, _MARKS[level]), *run, (Kind.MARKUP, _MARKS[level])]
            elif level == 1:  # emphasis may go, but what is struck out must say so
                found += [(Kind.MARKUP, "<del>"), *run, (Kind.MARKUP, "</del>")]
            else:
                found += (token for token in run if token != _STRESS)
    return found


def in_brackets(text: str) -> str:
    return escaped(text).replace("[", "\\[").replace("]", "\\]")


def _written(tokens: list[_Token], in_link: bool) -> Iterator[str]:
    runs = [(kind, "".join(text for _, text in run)) for kind, run in groupby(tokens, itemgetter(0))]
    for place, (kind, text) in enumerate(runs, 1):
        if kind is Kind.CODE and not (in_link and "]:" in text):  # that would define a link
            fence, space = fence_for(text, 1), " " * ("`" in (text[0], text[-1]))
            yield f"{fence}{space}{text}{space}{fence}"
        elif kind is Kind.MARKUP:
            yield text
        else:
            safe = in_brackets(text) if in_link else escaped(text)
            yield _OPEN_ANGLE.sub("&lt;", safe) if place < len(runs) and "<" in safe else safe


def inline_markdown(pieces: list[Piece], line_break: str) -> str:
    if len(pieces) == 1 and pieces[0][0] is Kind.TEXT and not any(pieces[0][2]):  # as most are
        return escaped(" ".join(pieces[0][1].split()))
    return "".join(_written(_marked(_spaced(pieces, line_break), 0), in_link=False))
