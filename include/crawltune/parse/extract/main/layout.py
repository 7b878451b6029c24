"""An outline as arrays, to ask one question of all its lines or boxes at once."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawltune.parse.extract.main.outline import Outline
from crawltune.parse.extract.main.roles import HEADINGS, PRICE, Part

Array = NDArray[Any]

_LABEL = 10  # characters. So much of a line is not prose
_LONGEST_PRICE = 60
_DIGIT = re.compile("[0-9]")  # far quicker to rule out than a price


def _is_price(text: str) -> bool:
    return len(text) < _LONGEST_PRICE and bool(_DIGIT.search(text) and PRICE.search(text))


def numbered(keys: Iterable[Hashable]) -> Array:
    """Equal keys get one number, which is the place of the first."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, place) for place, key in enumerate(keys)], np.intp)


def running(values: Array) -> Array:
    """The sum before each place, and then that of all."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


class Layout:
    """Of an outline that has lines. A line or a box is its number there."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        lines, boxes = outline.lines, outline.boxes
        self.place = np.arange(len(lines))
        self.size = np.array([len(line.text) for line in lines], float)
        self.linked = np.array([line.linked for line in lines], float)
        self.prose = np.maximum(0, self.size - self.linked - _LABEL) * (2 * self.linked < self.size)
        self.is_heading = np.array([line.tag in HEADINGS for line in lines])
        self.is_price = np.array([_is_price(line.text) for line in lines])
        self.first_copy = numbered(line.text for line in lines)

        self.start = np.array([box.start for box in boxes])
        self.end = np.array([box.end for box in boxes])
        self.part = np.array([int(box.part) for box in boxes])
        self.tag = np.array([box.tag for box in boxes])
        self.body = len(boxes) - 1
        self._nest()
        mains = np.flatnonzero(self.part == Part.MAIN)
        self.region = int(mains[(self.end - self.start)[mains].argmax()]) if len(mains) else self.body
        self.title = self._title()

    def _nest(self) -> None:
        boxes = self.outline.boxes
        parents, depths, paths = [self.body] * len(boxes), [0] * len(boxes), [0] * len(boxes)
        known: dict[tuple[int, str, str], int] = {}
        self.owner = np.full(len(self.place), self.body)  # the innermost box of each line
        around = [self.body]
        for number in range(self.body - 1, -1, -1):
            box = boxes[number]
            while boxes[around[-1]].start > box.start:
                around.pop()
            parents[number], depths[number] = around[-1], len(around)
            kind = (paths[around[-1]], box.tag, box.names.partition(" ")[0].rstrip("0123456789"))
            paths[number] = known.setdefault(kind, len(known) + 1)
            self.owner[box.start : box.end] = number
            around.append(number)
        self.parent, self.depth = np.array(parents), np.array(depths)
        self.path = np.array(paths)  # equal for boxes that one template made, such as the posts of a thread
        self._jumps = [self.parent]
        while 2 ** len(self._jumps) <= max(depths):
            self._jumps.append(self._jumps[-1][self._jumps[-1]])

    def _title(self) -> int:
        """The line of the page's h1, or -1. A site's name may be an h1 too, as a link or outside the content."""
        found = self.start[self.tag == "h1"]
        if not len(found):
            return -1
        in_region = (self.start[self.region] <= found) & (found < self.end[self.region])
        title = self.outline.title.lower()
        is_named = [self.outline.lines[number].text.lower() in title for number in found.tolist()]
        return int(found[(4 * in_region + 2 * (self.linked[found] == 0) + is_named).argmax()])

    def sums(self, values: Array) -> Array:
        """For each box, from a value for each line."""
        before = running(values)
        return before.take(self.end, -1) - before.take(self.start, -1)

    def highest(self, values: Array) -> Array:
        """For each box, the highest value among it and those around it."""
        for jump in self._jumps:
            values = np.maximum(values, values.take(jump, -1))
        return values

    def within(self, is_chosen: Array) -> Array:
        """For each line, whether one of the chosen boxes holds it."""
        return self.highest(is_chosen).take(self.owner, -1)

    def nearest(self, is_chosen: Array) -> Array:
        """For each box, the first chosen one among it and those around it, or else the body."""
        found = np.where(is_chosen, np.arange(len(self.parent)), self.parent)
        for _ in self._jumps:
            found = found[found]
        return found

    def holding(self, line: int) -> Array:
        """For each box."""
        return (self.start <= line) & (line < self.end)

    def last(self, is_chosen: Array) -> Array:
        """For each line, the last chosen one up to it, or -1."""
        return np.maximum.accumulate(np.where(is_chosen, self.place, -1))

    def next(self, is_chosen: Array) -> Array:
        """For each line, the first chosen one from it on, or the number of lines."""
        return np.minimum.accumulate(np.where(is_chosen, self.place, len(self.place))[::-1])[::-1]
