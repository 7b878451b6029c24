"""Where a page is cut. A cut follows from the words beside it, and not from how far it is from the top."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple
from zlib import crc32

from crawltune.deliver.chunks.units import Seam, Unit, units_of

MOST_NEW = 2  # chunks, after one edit
_START = 40  # characters of a unit that rank the seam before it, so that most edits leave the rank alone


class Chunk(NamedTuple):
    id: str
    url: str
    position: int
    headings: list[str]
    text: str


def _text(units: Sequence[Unit]) -> str:
    parts = []
    for number, unit in enumerate(units):
        following = units[number + 1] if number + 1 < len(units) else None
        if unit.frame and (unit.opens or not number):
            parts.append(unit.frame.head)
        parts.append(unit.text)
        if unit.frame and (not following or following.opens or not following.frame):
            parts.append("\n" * (not unit.text.endswith("\n")) + unit.frame.tail + "\n" * (1 + bool(unit.frame.tail)))
    return "".join(parts).strip("\n").rstrip()


class _Page:
    def __init__(self, markdown: str, size: int) -> None:
        self.units = units_of(markdown, size)
        self.mark = crc32(f"{size} {markdown}".encode(errors="replace"))
        self._size = size
        self._before = [0, *accumulate(len(unit.text) for unit in self.units)]

    def fits(self, start: int, end: int) -> bool:
        is_near = self._before[end - 1] - self._before[start] <= self._size
        return end - start == 1 or (is_near and len(_text(self.units[start:end])) <= self._size)

    def sections(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        return pairwise([start, *(n for n in range(start + 1, end) if self.units[n].seam == Seam.SECTION), end])

    def ranked_cuts(self) -> list[int]:
        """What is too long is cut at its seam of the lowest rank, again and again."""
        texts = (unit.text.strip().encode(errors="replace") for unit in self.units)
        ranks = [
            (unit.seam, unit.depth, crc32(text[:_START]), crc32(text))
            for unit, text in zip(self.units, texts, strict=True)
        ]
        cuts = [len(ranks)]
        waiting = list(self.sections(0, len(ranks))) if ranks else []
        while waiting:
            start, end = waiting.pop()
            if self.fits(start, end):
                cuts.append(start)
                continue
            lowest = min(ranks[start + 1 : end])
            equals = [number for number in range(start + 1, end) if ranks[number] == lowest]
            waiting += [(start, cut := equals[len(equals) // 2]), (cut, end)]
        return sorted(cuts)

    def fewest_cuts(self, start: int, end: int) -> Iterator[int]:
        for first, last in self.sections(start, end) if start < end else ():
            yield first
            for number in range(first + 1, last):
                if not self.fits(first, number + 1):
                    yield (first := number)

    def cuts(self, settled: Sequence[int] | None) -> Sequence[int]:
        return settled[1:] if settled and settled[0] == self.mark else self.ranked_cuts()

    def texts(self, cuts: Sequence[int]) -> list[str]:
        return [_text(self.units[start:end]) for start, end in pairwise(cuts)]


def _around_old_chunks(old: _Page, old_cuts: Sequence[int], new: _Page) -> list[int]:
    by_start = defaultdict[str, dict[str, int]](dict)
    for (start, end), text in zip(pairwise(old_cuts), old.texts(old_cuts), strict=True):
        by_start[old.units[start].text.strip()][text] = end - start
    cuts: list[int] = []
    place = gap = 0
    while place < len(new.units):
        known = by_start.get(new.units[place].text.strip(), {})
        lengths = (
            n for n in sorted({*known.values()}, reverse=True) if known.get(_text(new.units[place : place + n])) == n
        )
        if length := next(lengths, 0):
            cuts += [*new.fewest_cuts(gap, place), place]
            gap = place + length
        place += length or 1
    return [*cuts, *new.fewest_cuts(gap, len(new.units)), len(new.units)]


def settled_cuts(old: str, old_settled: Sequence[int] | None, new: str, size: int) -> list[int] | None:
    """For a page that has changed. None if the ranks alone leave as many of its chunks as can be expected.

    Now and then an edit removes a seam of low rank, and several cuts would move. These keep the old ones instead.
    """
    before, now = _Page(old, size), _Page(new, size)
    known = Counter(before.texts(old_cuts := before.cuts(old_settled)))

    def new_chunks(cuts: Sequence[int]) -> int:
        return (Counter(now.texts(cuts)) - known).total()

    if (count := new_chunks(now.ranked_cuts())) <= MOST_NEW:
        return None
    cuts = _around_old_chunks(before, old_cuts, now)
    return [now.mark, *cuts] if new_chunks(cuts) < count else None


def chunks_of(url: str, markdown: str, size: int, settled: Sequence[int] | None = None) -> list[Chunk]:
    """`settled` comes from `settled_cuts`. It is ignored if it was made for other Markdown or another size."""
    page = _Page(markdown, size)
    cuts = page.cuts(settled)
    chunks: list[Chunk] = []
    seen = Counter[str]()
    for end, text in zip(cuts[1:], page.texts(cuts), strict=True):
        if text:
            seen[text] += 1
            name = hashlib.sha256(f"{url}\n{seen[text]}\n{text}".encode(errors="replace")).hexdigest()[:32]
            chunks.append(Chunk(name, url, len(chunks), list(page.units[end - 1].headings), text))
    return chunks
