"""Which lines of a page are its main content: those of the box with the most prose and the least else, tidied."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate
from operator import mul

from crawltune.parse.extract.main.outline import Box, Line, Outline
from crawltune.parse.extract.main.roles import HEADINGS, PRICE, Part

# Sizes are in characters.
LABEL = 10  # so much of a line is not prose
LEAST_PROSE = 250  # less does not show where the content is
FEW_MORE = 200  # beside the prose, so much is taken for content too
LONG_LINE = 120

TABULAR = frozenset(("pre", "td", "th"))


class _Sums:
    """Of a number for each line, over any box."""

    def __init__(self, values: Iterable[float]) -> None:
        self._before = [0.0, *accumulate(values)]

    def __call__(self, box: Box) -> float:
        return self._before[box.end] - self._before[box.start]


def _prose(line: Line) -> int:
    return max(0, len(line.text) - line.linked - LABEL) if line.linked * 2 < len(line.text) else 0


def _is_price(line: Line) -> bool:
    return len(line.text) < 60 and bool(PRICE.search(line.text))


def _clutter(line: Line) -> float:
    return line.linked / 2 + (0 if line.tag in HEADINGS else LABEL)


class _Choice:
    def __init__(self, outline: Outline) -> None:
        self._lines = outline.lines
        self._boxes = outline.boxes
        self._body = outline.boxes[-1]
        self._prose = list(map(_prose, self._lines))
        self._kept = [True] * len(self._lines)
        declared = (box for box in self._boxes if box.part == Part.MAIN)
        self._region = max(declared, key=lambda box: box.end - box.start, default=self._body)
        self._is_declared = self._region is not self._body
        self._title = next((box.start for box in self._boxes if box.tag == "h1" and self._region.holds(box.start)), -1)

    def _drop(self, box: Box) -> None:
        self._kept[box.start : box.end] = [False] * (box.end - box.start)

    def _sums(self, values: Iterable[float]) -> _Sums:
        return _Sums(map(mul, values, self._kept))

    def drop_comments(self) -> None:
        """Unless they are nearly all that the page says."""
        for box in self._boxes:
            if box.part == Part.COMMENTS:
                self._drop(box)
        if self._sums(self._prose)(self._body) < 0.1 * sum(self._prose):
            self._kept = [True] * len(self._lines)

    def _around_title(self, prose: _Sums, size: _Sums) -> Box:
        """Where little is prose and nothing is declared, the heading shows the place."""
        for box in self._boxes:
            is_weighty = prose(box) > prose(self._body) / 2 and size(box) > size(self._body) / 10
            if box.holds(self._title) and box.end - box.start > 1 and (box.part or is_weighty):
                return box
        return self._body

    def _widened(self, best: Box) -> Box:
        """Short lines beside the prose are content too, if they are few or the text's own sections."""
        plain = self._sums(0 if line.tag in TABULAR else len(line.text) - line.linked for line in self._lines)
        most = plain(best) + max(FEW_MORE, plain(best) / 20)
        for box in [box for box in self._boxes[self._boxes.index(best) + 1 :] if box.start <= best.start]:
            is_whole = best is self._region if self._is_declared else not 0 <= self._title < best.start
            is_whole |= not self._is_declared and best.part == Part.CONTENT and best.end - best.start > 2
            if is_whole or (plain(box) > most and not (box.tag == "section" and box.holds(self._title))):
                break
            best = box
        return best

    def best_box(self, is_forum: bool) -> Box:
        inside = range(self._region.start, self._region.end)
        prose = self._sums([value if number in inside else 0.3 * value for number, value in enumerate(self._prose)])
        clutter = self._sums(0 if own else _clutter(line) for line, own in zip(self._lines, self._prose, strict=True))
        size = self._sums(len(line.text) for line in self._lines)

        def merit(box: Box) -> float:
            """How much prose it holds, times how pure that is."""
            if not (own := prose(box)):
                return 0
            return own * own / (own + clutter(box) + 1) * (1.8 if box.part == Part.BODY else 1)

        best = max(self._boxes, key=merit)
        if prose(best) < LEAST_PROSE:
            return self._region if self._is_declared else self._around_title(prose, size)
        is_sitemap_or_feed = size(best) < size(self._region) * (0.3 if self._is_declared else 0.15)
        if is_sitemap_or_feed or (is_forum and self._is_declared):
            return self._region
        return self._widened(best if self._is_declared else self._narrowed(best, prose))

    def _narrowed(self, best: Box, prose: _Sums) -> Box:
        """A column with the heading and nearly all the prose is the content, unless a price stands beside it."""
        prices = self._sums(map(_is_price, self._lines))
        for box in self._boxes[: self._boxes.index(best)]:
            is_marked = box.holds(self._title) or box.part == Part.CONTENT
            if is_marked and box.start >= best.start and prose(box) > 0.9 * prose(best) and prices(box) == prices(best):
                return box
        return best

    def drop_link_lists(self, chosen: Box) -> None:
        """Below the heading they stay if links are what the page is about."""
        size = self._sums(len(line.text) for line in self._lines)
        linked = self._sums(line.linked for line in self._lines)
        data = self._sums(line.tag in TABULAR or _is_price(line) for line in self._lines)
        is_prose = linked(chosen) < size(chosen) / 4 and (size(chosen) > 4 * LEAST_PROSE or not self._is_declared)
        for box in self._boxes:
            is_list = box.end - box.start > 1 and linked(box) > 0.75 * size(box) and not data(box)
            if is_list and (is_prose or box.end <= self._title) and not box.holds(self._title):
                self._drop(box)

    def _heading_and_price(self, chosen: Box) -> list[int]:
        """They often stand just outside the description."""
        shared = self._region if self._is_declared else chosen
        if 0 <= self._title < chosen.start:
            shared = next(box for box in self._boxes if box.holds(self._title) and box.holds(chosen.start))
        near = ((n, self._lines[n]) for n in range(max(shared.start, self._title), shared.end))
        prices = [n for n, line in near if not line.linked and _is_price(line)]
        return prices[:3] + [self._title] * (0 <= self._title < chosen.start)

    def numbers(self, chosen: Box) -> list[int]:
        """Pages hold text twice, for wide and narrow screens. But a manual repeats itself on purpose."""
        is_manual = any(box.tag in ("pre", "dl") and chosen.holds(box.start) for box in self._boxes)
        seen = set[str]()
        found = []
        for number in sorted({*range(chosen.start, chosen.end), *self._heading_and_price(chosen)}):
            line = self._lines[number]
            is_repeated = line.text in seen and len(line.text) > LONG_LINE and line.tag not in TABULAR
            if self._kept[number] and (is_manual or not is_repeated):
                found.append(number)
                seen.add(line.text)
        return found


def main_lines(outline: Outline, *, is_forum: bool) -> list[int]:
    """Their numbers. In a forum the replies are the content, and elsewhere comments are not."""
    if not outline.lines:
        return []
    choice = _Choice(outline)
    if not is_forum:
        choice.drop_comments()
    chosen = choice.best_box(is_forum)
    choice.drop_link_lists(chosen)
    return choice.numbers(chosen)
