"""How a line is known again on another page of its site: by its place, its text and its links."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.decode.noise import plain_address, without_noise
from crawltune.parse.extract.main.addresses import absolute
from crawltune.parse.extract.main.outline import Box, Line, Outline

SAMPLED = 8  # pages of a host
LEAST_SAMPLED = 5
MOST_LINES = 1000
_SHARE = 0.75
_LONGEST = 2000  # characters
_LONGEST_STAMP = 120
_MOST_INLINE = 4  # elements between a text and its link
_LONE_IMAGE = ":is(div, p) > img:only-child, :is(div, p) > a:only-child > img:only-child"
_NO_NAME = re.compile(r"[\d\t]|\s.*", re.DOTALL)


def _name(box: Box) -> str:
    return f"{box.tag}.{_NO_NAME.sub('', box.names[:40])}"


def _places(outline: Outline) -> list[str]:
    """A line's box, after the one around it. But the boxes that hold the heading differ with a page's layout."""
    heading = next((number for number, line in enumerate(outline.lines) if line.tag == "h1"), -1)
    places = [""] * len(outline.lines)
    above: list[tuple[int, str]] = []
    for box in reversed(outline.boxes):
        while above and above[-1][0] >= box.end:
            above.pop()
        name = "" if box.tag in ("body", "main", "article") or (box.holds(heading) and box.tag != "h1") else _name(box)
        places[box.start : box.end] = [f"{above[-1][1] if above else ''} {name}"] * (box.end - box.start)
        above.append((box.start, name))
    return places


def _target(node: LexborNode | None, base: str) -> str:
    for _ in range(_MOST_INLINE):
        if (node := node and node.parent) is not None and node.tag == "a":
            href = node.attrs.get("href") or "#"
            return "" if href.startswith("#") else plain_address(absolute(href, base) or "")
    return ""


def _spelled(line: Line, place: str, base: str) -> str:
    text = without_noise(line.text) if len(line.text) < _LONGEST_STAMP else line.text
    targets = dict.fromkeys(_target(node, base) for node in line.nodes) if line.linked else ()
    return f"{place}\t{' '.join(targets)}\t{text}"


def spelled_lines(outline: Outline, base: str) -> list[str]:
    """So a post's title in a side bar is not that in its heading, and each product's "Data sheet" is its own."""
    return [_spelled(line, place, base) for line, place in zip(outline.lines, _places(outline), strict=True)]


def lone_images(tree: LexborHTMLParser) -> Iterator[tuple[str, LexborNode]]:
    """Those that have a block to themselves, each spelled as a line."""
    for image in tree.css(_LONE_IMAGE):
        block = image.parent if image.parent is None or image.parent.tag != "a" else image.parent.parent
        source = (image.attrs.get("data-src") or image.attrs.get("src") or "data:")[:300]
        has_text = block is None or any(each.text(strip=True) for each in islice(block.iter(include_text=True), 3))
        if not (has_text or source.startswith("data:")):
            yield f"img\t\t{source}", image


def key_of(line: str) -> int:
    """A template holds only these, so that no text of a removed page stays in it."""
    return int.from_bytes(blake2b(line.encode(errors="replace"), digest_size=7).digest())


def text_of(line: str) -> str:
    return line.split("\t", 2)[2]


def recurring_lines(sample: Sequence[Sequence[str]]) -> list[str]:
    """`sample` holds the spelled lines of some pages. The longest come first."""
    counts = Counter(line for lines in sample for line in set(lines) if len(line) <= _LONGEST)
    found = (line for line, count in counts.items() if count >= max(LEAST_SAMPLED, _SHARE * len(sample)))
    return sorted(found, key=lambda line: (-len(text_of(line)), line))[:MOST_LINES]
