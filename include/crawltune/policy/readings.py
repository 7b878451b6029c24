"""Tells a page's own numbers, as in a table, from those that only say where in an endless list it stands."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crawltune.urls import patterns

FEW_NUMBERS = 2  # a count of results, and the time that it took. More are data
_LONGEST_LIST = 200  # items on one page of a list
_PAGE_SIZES = (5, 10, 12, 15, 16, 20, 24, 25, 30, 36, 40, 48, 50, 60, 100, 200)
_MOST_AXES = 3  # of a table. Filters have more
_PAGER = 20  # an end that lies no further ahead may move on with each page
_DAYS_OF_MONTH = frozenset(range(1, 32))
# Days, and runs of them. A month may end within the week, and the URL's own number is missing from the text.
_WEEKS = {(7, 1), (7, 2), (6, 1), (6, 2), (6, 3)}
_OF_TOTAL = re.compile(r"(?<![\d/.,])(\d[\d,.]{0,10}+) ?(?:of|von|de|di|sur|van|/) ?(\d[\d,.]{0,10}+)(?![\d/])")


class Numbers(NamedTuple):
    url: str
    own: set[int]


def _places(url: str, figures: set[int]) -> set[int]:
    """As in "81 to 100" on the page with the offset 80, or with the number 5."""
    starts = patterns.numbers_of(url)
    near = {each for each in figures if any(0 <= each - start <= _LONGEST_LIST for start in starts)}
    ranges = (
        {page * size + 1, (page + 1) * size}
        for start in starts
        for page in (start - 1, start)
        for size in _PAGE_SIZES
        if page * size + 1 in figures
    )
    return (near if len(near) <= FEW_NUMBERS else set()) | next((each for each in ranges if each <= figures), set())


def own_numbers(url: str, figures: set[int]) -> set[int]:
    """Those that follow neither from the page's address nor from a calendar's grid."""
    days = figures & _DAYS_OF_MONTH
    runs = sum(day + 1 not in days for day in days)
    if len(days) >= 27 or (len(days), runs) in _WEEKS:
        figures = figures - days
    return figures - _places(url, figures)


def place_before_end(url: str, text: str) -> int | None:
    """The 7 in "Page 7 of 5,000", if the URL agrees. A list that states its end is finite."""
    starts = patterns.numbers_of(url)
    for found in _OF_TOTAL.findall(text) if starts else ():
        place, end = (int(re.sub(r"\D", "", each)) for each in found)
        for start in starts:
            steps = [1] if place - start in (0, 1) else []
            steps += [size for size in _PAGE_SIZES if place in (start + size, start * size, (start + 1) * size)]
            if steps and end - place > _PAGER * steps[0]:
                return start
    return None


def readings_among(pages: Sequence[Numbers]) -> Iterator[str]:
    """Of pages with one wording, oldest first: the cells of a table, whose numbers differ along each of its axes."""
    tables = defaultdict[str, list[tuple[Numbers, dict[str, str]]]](list)
    for page in pages:
        if found := patterns.cell_of(page.url):
            tables[found[0]].append((page, found[1]))
    for cells in tables.values():
        names = {name for _, cell in cells for name in cell}
        axes = [name for name in names if any(cell.get(name) != cells[0][1].get(name) for _, cell in cells)]
        latest: dict[object, set[int]] = {}
        for page, cell in cells if len(axes) <= _MOST_AXES else ():
            lines = [(axis, *(cell.get(name) for name in axes if name != axis)) for axis in axes]
            neighbours = [latest[line] for line in lines if line in latest]
            if neighbours and all(page.own - theirs for theirs in neighbours):
                yield page.url
            latest.update(dict.fromkeys(lines, page.own))


def counting_among(pages: Iterable[Numbers]) -> Iterator[str]:
    """Of pages with one wording, oldest first: those whose new numbers go on by one, or in step with the URL's."""
    before = deque[Numbers](maxlen=2)  # a calendar runs both ways
    for page in pages:
        expected = set[int]()
        for other in before:
            pairs = zip(patterns.numbers_of(page.url), patterns.numbers_of(other.url), strict=False)
            steps = {1, -1, *(ours - theirs for ours, theirs in pairs)}
            expected.update(number + step for number in other.own for step in steps)
        if (fresh := page.own.difference(*(other.own for other in before))) and fresh <= expected:
            yield page.url
        before.append(page)
