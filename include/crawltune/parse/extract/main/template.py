"""Which of the lines that a site's pages share are its notices and banners. The others say something of each page."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import takewhile

from selectolax.lexbor import LexborHTMLParser

from crawltune.parse.extract.main.choice import TABULAR
from crawltune.parse.extract.main.outline import Box, Outline
from crawltune.parse.extract.main.recurring import key_of, lone_images
from crawltune.parse.extract.main.roles import PRICE, STOCK

_LONG = 60  # characters. Below the heading, a shorter line may well be a state, such as "Ships within a day"
_PHRASE = 3  # words. With fewer it may be one anywhere, as "Sold out" is
_SENTENCE = 5  # words. With so many, a price above the heading is an advertisement's
_MOST_IN_BOX = 16  # lines
_STATE = re.compile(
    r"\b(?:(?:is|are|not|no longer|currently) (?:un)?available|back-?order|discontinued|only \w+ left|deadline"
    rf"|lieferbar|{'|'.join(state.pattern for state in STOCK.values())})",
    re.IGNORECASE,
)
_NAMES_STATE = re.compile(r"(?i)avail|stock|status|inventory|price|deadline|warning|caution|danger|admonition")
_NAMES_NOTICE = re.compile(r"(?i)banner|notice|announce|promo|cookie|feedback|newsletter")


def _tells_state(text: str) -> bool:
    return bool(PRICE.search(text) or _STATE.search(text))


def drop_banners(tree: LexborHTMLParser, template: frozenset[int]) -> None:
    """Those that are images."""
    for line, image in list(lone_images(tree)):
        if key_of(line) in template and not _tells_state(image.attrs.get("alt") or ""):
            image.decompose()


def _lines_of(boxes: Iterable[Box]) -> set[int]:
    return {number for box in boxes for number in range(box.start, box.end)}


def without_template(outline: Outline, spelled: list[str], numbers: list[int], template: frozenset[int]) -> list[int]:
    """A notice stands above the heading, at either end of the text, or in a box of its own."""
    lines, chosen = outline.lines, set(numbers)
    heading = next((number for number in numbers if lines[number].tag == "h1"), -1)
    found = {n for n in numbers if n != heading and lines[n].tag not in TABULAR and key_of(spelled[n]) in template}
    if not found:
        return numbers
    small = (box for box in outline.boxes if box.end - box.start <= _MOST_IN_BOX)
    boxes = [box for box in small if (own := chosen & _lines_of([box])) and own <= found]
    called = _lines_of(box for box in boxes if _NAMES_NOTICE.search(box.names))
    stating = _lines_of(box for box in boxes if _NAMES_STATE.search(box.names))
    text = [number for number in numbers if number > heading]
    apart = _lines_of(box for box in boxes if box.names)
    apart.update(number for end in (text, text[::-1]) for number in takewhile(found.__contains__, end))
    states = {number for number in found if number in stating or _tells_state(lines[number].text)}

    def is_notice(number: int) -> bool:
        said = lines[number].text
        if number < heading or number in called:
            is_banner = len(said) >= _LONG or (len(said.split()) >= _SENTENCE and not _STATE.search(said))
            return is_banner if number in states else len(said.split()) >= _PHRASE
        return number in apart and number not in states and len(said) >= _LONG

    dropped = set(filter(is_notice, found))
    dropped |= _lines_of(box for box in boxes if dropped & _lines_of([box])) - states  # its title and its links
    left = [number for number in numbers if number not in dropped]
    if 5 * sum(len(lines[n].text) for n in left) < sum(len(lines[n].text) for n in numbers):
        # The variants of one product share nearly all that they say.
        return [number for number in numbers if number not in dropped or (number > heading and number not in called)]
    return left
