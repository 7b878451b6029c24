"""What the model knows of each line. Any change here needs new weights: see `dev/extraction/train.py`.

Only sums in a fixed order and the four basic operations are used, so that every machine gets the same numbers.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from crawltune.parse.extract.main.layout import Array, Layout, numbered, running
from crawltune.parse.extract.main.roles import Part, words_of

_MARKS = b".,;!?\"'()[]-/*_"
_PLAIN = bytes.maketrans(b"123456789" + _MARKS, b"0" * 9 + b" " * len(_MARKS))  # several times as fast as a regex
_OWN_TAGS = {
    "p": 1,
    "li": 2,
    "dd": 3,
    "dt": 3,
    "td": 4,
    "th": 4,
    "pre": 5,
    "figcaption": -1,
    "h1": 10,
    "h2": 9,
    "h3": 8,
}
_OWN_TAGS |= {"h4": 7, "h5": 6, "h6": 6}
_AROUND_TAGS = ("article", "form", "li", "table", "blockquote", "figure", "section", "header")
_AROUND_PARTS = (Part.CONTENT, Part.BODY, Part.MAIN, Part.COMMENTS, Part.LIKE_FRAME)
_ENDINGS = {".": 3, "。": 3, "!": 2, "?": 1, "”": 2, '"': 2, ":": -1, "…": -2}
_KINDS = np.array([[chr(code) in kind for code in range(129)] for kind in (",", ".", "0123456789", " ", "|/•{}=<>")])
_KINDS = np.vstack((_KINDS, [chr(code).isupper() for code in range(129)], np.arange(129) == 128))


class Hints(NamedTuple):
    """How much the words speak for content."""

    names: Array  # of each box
    texts: Array  # of each line
    marks: Array  # of each line
    openings: Array  # of each box, by its first line: "Related products"


@lru_cache(8192)
def name_terms(names: str) -> tuple[str, ...]:
    words = words_of(names)
    return tuple(dict.fromkeys((*words, *map("-".join, pairwise(words)))))


def _words(text: str) -> list[str]:
    return text.encode(errors="replace").lower().translate(_PLAIN).decode().split()


def text_terms(text: str) -> tuple[str, ...]:
    """A line's two ends tell most, and take the same time however long it is."""
    words = _words(text if len(text) < 100 else f"{text[:70]} {text[-30:]}")
    return (*words, "^" + "".join(words[:1]), "^" + " ".join(words[:2]))


def _near(page: Layout, values: Array, steps: tuple[int, ...]) -> Iterator[Array]:
    """The values of the lines so many steps away."""
    for step in steps:
        yield values.take(page.place + step, -1, mode="clip")


def _windows(page: Layout, values: Array, weights: Array, reach: int) -> Iterator[Array]:
    """Weighted means of the lines before, and of those after."""
    sums, total = running(values * weights), running(weights)
    for start, end in ((page.place - reach, page.place), (page.place + 1, page.place + 1 + reach)):
        weight = total.take(end, mode="clip") - total.take(start, mode="clip")
        yield (sums.take(end, -1, mode="clip") - sums.take(start, -1, mode="clip")) / (weight + 1)


def _grouped(groups: Array, values: Array) -> Array:
    """For each member, the sum over its group."""
    return np.bincount(groups, values)[groups]


def _share_of(title: str, text: str, words: set[str]) -> float:
    if len(text) > 2 * len(title):
        return 0
    own = set(text.lower().split())
    return len(own & words) / max(1, len(own | words))


def _topic(page: Layout) -> list[str]:
    outline = page.outline
    return _words(f"{outline.title} {outline.description} {outline.lines[max(0, page.title)].text[:200]}")


class Features:
    """Each method yields rows that have a number for each line."""

    def __init__(self, page: Layout, texts: list[tuple[str, ...]], *, is_forum: bool) -> None:
        """`texts` holds the terms of each line."""
        topical = [[term for term in terms[:-2] if len(term) > 3] for terms in texts]
        self._words = numbered(chain(*topical, _topic(page)))
        self._line_of_word = np.repeat(page.place, list(map(len, topical)))
        self._in_topic = np.bincount(self._words[len(self._line_of_word) :], minlength=len(self._words) + 1) > 0
        self._words = self._words[: len(self._line_of_word)]
        self._page, self._is_forum = page, is_forum
        self._count = (page.end - page.start).astype(float)
        self._size = page.sums(page.size)
        self._total = self._size[page.body]
        # The boxes through which a line is seen: its three nearest groups, and the first of some weight.
        wider = page.nearest(self._count > 1)[page.owner]
        self._levels = [wider]
        outermost = page.nearest(self._count[page.parent] > self._count)
        for _ in range(2):
            self._levels.append(wider := page.parent[outermost[wider]])
        self._levels.append(page.nearest((self._size > self._total / 5) & (self._count > 1))[page.owner])
        self._twins = np.bincount(page.path)[page.path][outermost]
        self._path = page.path[page.owner]
        self._section = page.last(page.is_heading) + 1
        self._with_title = page.holding(page.title)

    def _by_line(self, values: Array) -> Array:
        """The mean of a value for each of a line's longer words."""
        count = len(self._page.place)
        return np.bincount(self._line_of_word, values, count) / (np.bincount(self._line_of_word, None, count) + 1)

    def _of_text(self) -> Iterator[Array]:
        page, outline = self._page, self._page.outline
        texts = [line.text for line in outline.lines]
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), "<u4")
        starts = running(page.size)[:-1].astype(np.intp)
        yield np.add.reduceat(_KINDS.take(codes, 1, mode="clip"), starts, 1, np.int32) / page.size
        yield np.array([line.stressed for line in outline.lines]) / page.size
        yield np.array([text.count("\n") for text in texts])
        words = set(outline.title.lower().split())
        yield np.array([_share_of(outline.title, text, words) for text in texts])
        opening = outline.description[:40]
        is_summary = np.array([len(opening) > 20 and opening in text for text in texts])
        yield is_summary
        yield page.place - is_summary.argmax() if is_summary.any() else np.full(len(texts), -1000)
        yield np.bincount(page.first_copy)[page.first_copy]
        yield page.place - page.first_copy
        yield page.place - numbered(text[:40] for text in texts)

    def _of_place(self) -> Iterator[Array]:
        page = self._page
        prose = running(page.prose)
        yield page.place / len(page.place)
        yield prose[:-1] / (prose[-1] + 1)
        yield (prose[-1] - prose[1:]) / (prose[-1] + 1)
        yield page.place - page.title
        yield prose[:-1] - prose[max(0, page.title)]
        yield self._size[page.nearest(self._with_title)[page.owner]] / self._total
        yield page.depth[page.owner] - page.depth[page.nearest(self._with_title)[page.owner]]
        for is_chosen in (page.prose > 100, page.is_heading, page.is_price):
            yield page.place - page.last(is_chosen)
            yield page.next(is_chosen) - page.place
        yield page.within(np.array([page.tag == tag for tag in _AROUND_TAGS] + [page.part == p for p in _AROUND_PARTS]))

    def _of_boxes(self, hints: Hints, means: Array) -> Iterator[Array]:
        page = self._page
        is_frame = page.within(page.part >= Part.COMMENTS)
        prose = page.sums(page.prose * ~is_frame)
        clutter = page.sums((page.prose == 0) * ~is_frame * (page.linked / 2 + 10 * ~page.is_heading))
        merit = prose * prose / (prose + clutter + 1)  # how much prose a box holds, times how pure that is
        merit /= merit.max() + 1
        is_best = np.arange(len(merit)) == merit.argmax()
        yield page.within(is_best)
        yield page.place - page.start[is_best]
        yield page.place - page.end[is_best]
        yield page.highest(merit * (self._count < self._count[page.body]))[page.owner]
        small = self._size < self._total / 2
        yield page.highest(np.array([hints.names, -hints.names, hints.names * small, -hints.names * small]))[
            :, page.owner
        ]
        yield hints.names[page.owner]
        yield hints.names[page.parent[page.owner]]
        openings = hints.openings * (self._count > 1)
        yield page.highest(np.array([openings, -openings, -openings * small]))[:, page.owner]
        led = np.zeros(len(page.place))
        np.minimum.at(led, page.start, openings)
        yield led[self._section - 1]
        yield np.minimum.accumulate(led * (page.place > page.title))
        yield np.minimum.accumulate(hints.texts * (page.prose.cumsum() > page.prose.sum() / 4))
        wrapped = numbered(zip(page.start.tolist(), page.end.tolist(), strict=True))
        described = np.vstack(
            (
                *(self._size / self._total, self._count, self._size / self._count, merit, self._twins),
                *(_grouped(wrapped, hints.names), self._with_title, prose / (prose[page.body] + 1)),
                page.sums(means[:4] * page.size) / self._size,
                hints.openings,
                page.sums(np.array([page.is_heading, page.is_price, page.first_copy < page.place])) / self._count,
            )
        )
        for boxes in self._levels:
            yield described[:, boxes]
            yield (page.place - page.start[boxes]) / (self._count[boxes] - 0.99)

    def _of_page(self, hints: Hints) -> Iterator[Array]:
        page = self._page
        whole = (
            *(self._is_forum, page.title >= 0, self._total, len(page.place), page.prose.sum() / self._total),
            *(page.linked.sum() / self._total, page.is_price.sum(), page.is_heading.sum(), page.size.max()),
            *(self._size[page.region] / self._total, (page.tag == "article").sum(), (page.tag == "pre").sum()),
            *(page.outline.kind == "article", "product" in page.outline.kind, hints.names[page.body]),
            *(running(values * page.size)[-1] / self._total for values in (hints.texts, hints.marks)),
        )
        yield np.repeat(np.array(whole, float)[:, None], len(page.place), 1)

    def of_lines(self, hints: Hints) -> Array:
        """For the first pass."""
        page, lines = self._page, self._page.outline.lines
        tags = [_OWN_TAGS.get(line.tag, 0) for line in lines]
        endings = [-2 if line.text.endswith("...") else _ENDINGS.get(line.text[-1], 0) for line in lines]
        topic = self._by_line(self._in_topic[self._words])
        own = np.array([page.linked / page.size, hints.texts, hints.marks, topic, page.size, tags, endings])
        rows = [own, page.is_price, *_near(page, own, (-1, 1)), *_windows(page, own[:2], page.size, 5)]
        for groups in (self._path, self._section):
            size, count = _grouped(groups, page.size), np.bincount(groups)[groups]
            rows += [
                size / self._total,
                count,
                size / count,
                *(_grouped(groups, v * page.size) / size for v in own[:4]),
            ]
        rows.append(own[[1, 3, 5]].take(self._section - 1, 1, mode="clip"))
        rows += [*self._of_text(), *self._of_place(), *self._of_boxes(hints, own), *self._of_page(hints)]
        return np.vstack(rows, dtype=np.float32)

    def of_chances(self, chances: Array) -> Array:
        """For the second pass: what the first has made of a line's surroundings."""
        page = self._page
        mass = chances * page.size
        before, in_box = running(mass), page.sums(mass)
        total = before[-1] + 1
        rows = [chances, *_near(page, chances, (-2, -1, 1, 2)), before[:-1] / total, (total - before[1:]) / total]
        rows += [*_windows(page, chances, page.size, 4), *_windows(page, chances, page.size, 15)]
        rows += [np.full(len(mass), value) for value in (total, total / self._total, chances.max())]
        rows.append(chances - before[-1] / self._total)
        for groups in (self._path, self._section):
            rows += [(own := _grouped(groups, mass)) / _grouped(groups, page.size), own / total]
        for boxes in self._levels:
            rows += [(in_box / self._size)[boxes], in_box[boxes] / total]
            rows.append((in_box[boxes] - mass) / (self._size[boxes] - page.size + 1))
        fit = in_box / (total + self._size)  # half the F1 to expect of a box alone
        is_best = np.arange(len(fit)) == fit.argmax()
        rows += [page.within(is_best), page.place - page.start[is_best], page.place - page.end[is_best]]
        rows.append(page.highest(fit)[page.owner] / (fit.max() + 1e-9))
        rows.append(page.depth[page.owner] - page.depth[page.owner[mass.argmax()]])
        elsewhere = _grouped(self._words, own := chances[self._line_of_word]) - own
        echo = self._by_line(elsewhere / (elsewhere + 1))  # how much of its words the likely content has too
        rows += [echo, echo - running(echo * mass)[-1] / total]
        rows += [
            (page.sums(echo * page.size) / self._size)[boxes] - running(echo * mass)[-1] / total
            for boxes in self._levels
        ]
        is_sure = chances > 0.7
        rows += [page.place - page.last(is_sure), page.next(is_sure) - page.place]
        return np.vstack(rows, dtype=np.float32)
