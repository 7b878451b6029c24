"""Arabic and Hebrew of a PDF in the order in which they are read.

PDFium turns such text round, but not the letters that the file spells out (`ActualText`), as browsers do for joined
letters, nor the words within a line that runs from the left. Where each letter stands on the page settles it.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

_LETTERS = (
    "\u0591-\u05bd\u05bf-\u05f2\u0610-\u061a\u0620-\u065f"
    "\u066e-\u06d3\u06d5-\u06ed\u06fa-\u08ff\ufb1d-\ufdfb\ufe70-\ufefc"
)
PHRASE = re.compile(f"[{_LETTERS}]+(?: [{_LETTERS}]+)*")


class Place(NamedTuple):
    """Of a letter's middle."""

    x: float
    y: float
    height: float


def _word(letters: list[tuple[str, Place]]) -> str:
    """A vowel sign follows the letter that it is nearest to."""
    bases = sorted((each for each in letters if not unicodedata.combining(each[0])), key=lambda each: -each[1].x)
    if bases == [each for each in letters if not unicodedata.combining(each[0])]:
        return "".join(letter for letter, _ in letters)
    written = [letter for letter, _ in bases] or [""]
    for sign, place in letters:
        if unicodedata.combining(sign):
            written[min(range(len(bases)), key=lambda n: abs(bases[n][1].x - place.x), default=0)] += sign
    return "".join(written)


def in_reading_order(text: str, place_of: Callable[[int], Place | None]) -> str:
    """`place_of` takes a position in the text, and gives None for a letter that is not upright."""

    def ordered(phrase: re.Match[str]) -> str:
        words = []
        for word in re.finditer(r"\S{1,60}", phrase[0]):
            places = [place for n in range(*word.span()) if (place := place_of(phrase.start() + n))]
            if len(places) < len(word[0]) or len(places) == 60:  # or it is no word
                return phrase[0]
            words.append((places[0], _word(list(zip(word[0], places, strict=True)))))
        first = words[0][0]
        if all(abs(place.y - first.y) < max(place.height, first.height) / 2 for place, _ in words):
            words.sort(key=lambda each: -each[0].x)
        return " ".join(word for _, word in words)

    return PHRASE.sub(ordered, text)
