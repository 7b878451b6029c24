"""Lines that most pages of a site hold in the same place. They are its template, although no markup says so."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import islice, takewhile

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.decode.noise import without_noise
from crawltune.parse.extract.main.choice import TABULAR
from crawltune.parse.extract.main.outline import Box, Outline
from crawltune.parse.extract.main.roles import PRICE

SAMPLED = 8  # pages of a host
LEAST_SAMPLED = 5
MOST_LINES = 1000
_SHARE = 0.75
_NOTICE = 60  # characters. A shorter line amid the content, such as "In stock", says something of its page
_PHRASE = 4  # words. With fewer, a line may well be a state such as "Sold out", wherever it stands
_LONGEST = 2000
_LONE_IMAGE = ":is(div, p) > img:only-child, :is(div, p) > a:only-child > img:only-child"
_NO_NAME = re.compile(r"[\d\t]|\s.*", re.DOTALL)
_AVAILABILITY = re.compile(
    r"\b(?:(?:in|out of) stock|sold out|(?:item|product) is (?:\w+ )?(?:un)?available|back-?order|discontinued"
    r"|auf lager|ausverkauft|lieferbar|en stock|épuisé|agotado|esaurito|op voorraad|uitverkocht)",
    re.IGNORECASE,
)


def _name(box: Box) -> str:
    given = box.node.attrs.get("class") or (box.node.id if box.tag == "div" else "") or ""
    return box.tag if box.tag == "body" else f"{box.tag}.{_NO_NAME.sub('', given.strip()[:40])}".rstrip(".")


def spelled_lines(outline: Outline) -> list[str]:
    """Each after its place and a tab, so that a post's title in a side bar is not that in its heading."""
    places = [""] * len(outline.lines)
    above: list[tuple[int, str]] = []
    for box in reversed(outline.boxes):
        while above and above[-1][0] >= box.end:
            above.pop()
        name = _name(box)
        places[box.start : box.end] = [f"{above[-1][1]} {name}" if above else name] * (box.end - box.start)
        above.append((box.start, name))
    texts = (without_noise(line.text) if len(line.text) < 2 * _NOTICE else line.text for line in outline.lines)
    return [f"{place}\t{text}" for place, text in zip(places, texts, strict=True)]


def banners(tree: LexborHTMLParser) -> Iterator[tuple[str, LexborNode]]:
    """The images that have a block to themselves, each spelled as a line."""
    for image in tree.css(_LONE_IMAGE):
        block = image.parent if image.parent is None or image.parent.tag != "a" else image.parent.parent
        is_alone = block is not None and not any(each.text(strip=True) for each in islice(block.iter(True), 3))
        if is_alone and not _is_fact(image.attrs.get("alt") or "", is_above_heading=False):
            yield f"img\t{(image.attrs.get('data-src') or image.attrs.get('src') or '')[:300]}", image


def drop_banners(tree: LexborHTMLParser, template: frozenset[int]) -> None:
    for image in [
        image for line, image in banners(tree) if key_of(line) in template and not line.startswith("img\tdata:")
    ]:
        image.decompose()


def key_of(line: str) -> int:
    """A template holds only these, so that no text of a removed page stays in it."""
    return int.from_bytes(blake2b(line.encode(errors="replace"), digest_size=7).digest())


def text_of(line: str) -> str:
    return line.partition("\t")[2]


def recurring_lines(sample: Sequence[Sequence[str]]) -> list[str]:
    """`sample` holds the spelled lines of some pages. The longest come first."""
    counts = Counter(line for lines in sample for line in set(lines) if len(line) <= _LONGEST)
    found = (line for line, count in counts.items() if count >= max(LEAST_SAMPLED, _SHARE * len(sample)))
    return sorted(found, key=lambda line: (-len(text_of(line)), line))[:MOST_LINES]


def _is_fact(text: str, *, is_above_heading: bool) -> bool:
    is_banner = is_above_heading and len(text) >= _NOTICE
    return not is_banner and bool(PRICE.search(text) or _AVAILABILITY.search(text))


def _in_boxes_with(outline: Outline, notices: set[int], found: set[int], numbers: set[int]) -> set[int]:
    """A notice's heading and links share a box with it, in which the page says nothing of its own."""
    small = (range(box.start, box.end) for box in outline.boxes if 1 < box.end - box.start <= 2 * SAMPLED)
    return {n for lines in small if notices.intersection(lines) and numbers.intersection(lines) <= found for n in lines}


def without_template(outline: Outline, spelled: list[str], numbers: list[int], template: frozenset[int]) -> list[int]:
    """Drops notices, and phrases at either end. Code, tables, prices and stock always stay."""
    lines = outline.lines

    def size(some: Sequence[int]) -> int:
        return sum(len(lines[number].text) for number in some)

    heading = next((number for number in numbers if lines[number].tag == "h1"), -1)
    found = {n for n in numbers if n != heading and lines[n].tag not in TABULAR and key_of(spelled[n]) in template}
    found -= {n for n in found if _is_fact(lines[n].text, is_above_heading=n < heading)}
    ends = {n for end in (numbers, numbers[::-1]) for n in takewhile(found.__contains__, end)}
    dropped = {n for n in found if len(lines[n].text) >= _NOTICE}
    dropped |= {n for n in ends if len(lines[n].text.split()) >= _PHRASE}
    dropped |= _in_boxes_with(outline, dropped, found, set(numbers))
    own = [number for number in numbers if number not in dropped]
    if size(own) < size(numbers) / 5:  # the variants of one product share nearly all that they say
        own = [number for number in numbers if number not in dropped or number > heading]
    return own
