"""Lines that most pages of a site hold. They are its template, although no markup says so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from crawltune.parse.decode.volatile import without_volatile
from crawltune.parse.extract.main.choice import TABULAR
from crawltune.parse.extract.main.outline import Line
from crawltune.parse.extract.main.roles import PRICE

SAMPLED = 8  # pages of a host
LEAST_SAMPLED = 5
_NOTICE = 60  # characters. A shorter line amid the content, such as "In stock", says something of its page
_LONGEST = 1000


def _key(text: str) -> str:
    return without_volatile(text) if len(text) < 2 * _NOTICE else text


def recurring_lines(sample: Sequence[Sequence[str]]) -> frozenset[str]:
    """`sample` holds the lines of some pages."""
    counts = Counter(key for lines in sample for key in {_key(text) for text in lines if len(text) <= _LONGEST})
    return frozenset(key for key, count in counts.items() if count >= max(LEAST_SAMPLED, 0.75 * len(sample)))


def without_recurring(lines: list[Line], numbers: list[int], recurring: frozenset[str]) -> list[int]:
    """Drops long lines, and those at either end. A page that would be left with little keeps all."""

    def size(some: Sequence[int]) -> int:
        return sum(len(lines[number].text) for number in some)

    found = {n for n in numbers if lines[n].tag not in TABULAR and _key(lines[n].text) in recurring}
    found -= {n for n in found if len(lines[n].text) < _NOTICE and PRICE.search(lines[n].text)}
    dropped = {number for number in found if len(lines[number].text) >= _NOTICE}
    for end in (numbers, numbers[::-1]):
        if size(run := list(takewhile(found.__contains__, end))) >= _NOTICE / 2:
            dropped.update(run)
    own = [number for number in numbers if number not in dropped]
    return own if size(own) >= size(numbers) / 5 else numbers
