"""Which lines of a page are its main content. A model proposes them, and rules see to it that nothing vital is lost."""

from __future__ import annotations

import numpy as np

from crawltune.parse.extract.main.layout import Array, Layout, running
from crawltune.parse.extract.main.model import load
from crawltune.parse.extract.main.outline import Outline
from crawltune.parse.extract.main.roles import Part, is_document, is_inset

TABULAR = frozenset(("pre", "td", "th"))

_PLAIN_NAMES = 8  # A page with no more kinds of named boxes is unlike those that the model has learned from.
_LEAST_PROSE = 250  # characters
_LONGEST_CELL = 300  # characters, in a table of data that has no header
_NEAR = 25  # lines between a product's name and its price
_LENIENCE = 0.8  # below 1, a doubtful line is left out sooner
OFF = set()
SHARE = 0.6


def _likeliest(page: Layout, chances: Array) -> Array:
    """As many of the likeliest lines as give the highest F1 to expect."""
    order = np.argsort(-chances, kind="stable")
    right = (chances * page.size)[order].cumsum()
    score = right / (page.size[order].cumsum() + _LENIENCE * right[-1])
    return chances >= chances[order[score.argmax()]]  # type: ignore[no-any-return]


class _Rules:
    """A mask has a truth value for each line, or for each box."""

    def __init__(self, page: Layout, is_forum: bool) -> None:
        self._page = page
        self._size = page.sums(page.size)
        self._is_link = 4 * page.linked > 3 * page.size
        is_frame = page.part == Part.LIKE_FRAME
        is_talk = page.part == Part.COMMENTS
        if not is_forum and 10 * page.size[~page.within(is_talk | is_frame)].sum() > page.size[page.within(is_talk)].sum():
            is_frame |= is_talk  # unless comments are nearly all that the page says
        self._frames = is_frame
        self._is_framed = page.within(is_frame)

    def _lines_of(self, box: int) -> Array:
        page = self._page
        return (page.start[box] <= page.place) & (page.place < page.end[box])  # type: ignore[no-any-return]

    def _plain_region(self) -> int:
        """The declared one, or the smallest box with the heading or a telling name, and with most of the text."""
        page = self._page
        if page.region != page.body:
            return page.region
        own = page.sums((page.size - page.linked) * ~self._is_framed)
        shown = page.sums(page.size * ~self._is_framed)
        is_marked = page.holding(page.title) | (page.part == Part.CONTENT) | (page.part == Part.BODY)
        fits = is_marked & (page.end - page.start > 1) & (own >= 0.9 * own[-1]) & (shown >= 0.3 * shown[-1])
        return int(fits.argmax()) if fits.any() else page.body

    def of_plain_page(self) -> Array:
        """All that it says, but for a menu above its text."""
        page = self._page
        kept = self._lines_of(region := self._plain_region()) & ~self._is_framed
        if region == page.body and page.prose[kept].sum() > _LEAST_PROSE:
            kept &= page.last(kept & ~self._is_link) >= 0
        return kept if kept.any() else self._lines_of(region)

    def of_documents(self) -> Array:
        """What a manual or a wiki marks as its author's text."""
        page = self._page
        boxes = np.array([is_document(box.names) for box in page.outline.boxes]) & ~page.highest(self._frames)
        is_menu = self._frames & (2 * page.sums(page.linked) > self._size)
        return page.within(boxes & (self._size > self._size[page.region] / 3)) & ~page.within(is_menu)  # type: ignore[no-any-return]

    def amid(self, kept: Array) -> Array:
        """What stands between kept lines in a box that is mostly kept, unless it is marked as something else."""
        page = self._page
        has_kept = page.sums(kept) > 0
        around = page.nearest(has_kept)[page.owner]
        is_text = (page.sums(kept * page.size) > SHARE * self._size)[around]
        is_between = (page.last(kept) >= page.start[around]) & (page.next(kept) < page.end[around])
        boxes = page.outline.boxes
        is_wrapper = np.array([bool(box.names) and box.tag in ("div", "section", "form", "figure") for box in boxes])
        is_inset_ = np.array([box.tag in ("pre", "dl", "table", "details") or is_inset(box.names) for box in boxes])
        is_bare = ~page.within(is_wrapper & ~has_kept) & (page.tag[page.owner] != "figcaption")
        is_free = ~page.within(self._frames & ~has_kept)
        is_vital = page.within(is_inset_ & ~has_kept) | (page.tag[page.owner] == "pre")
        is_inside = (page.last(kept) >= 0) & (page.next(kept) < len(kept))
        if "bare" in OFF: is_bare &= False
        if "vital" in OFF: is_vital &= False
        if "nolink" in OFF: is_bare &= ~self._is_link
        if "allwrap" in OFF: is_bare |= True
        return is_free & ((is_text & is_between & is_bare) | (is_vital & is_inside & is_text))  # type: ignore[no-any-return]

    def headings(self, kept: Array) -> Array:
        """Those of kept lines."""
        page = self._page
        following = page.next(~page.is_heading).clip(max=len(kept) - 1)
        return page.is_heading & kept[following] & (page.place > page.title) & ~self._is_framed  # type: ignore[no-any-return]

    def data(self, kept: Array) -> Array:
        """Tables of data and blocks of code: those that are kept in part, and those that go with the content."""
        page = self._page
        tags = page.tag[page.owner]
        is_table = page.tag == "table"
        tables = page.nearest(is_table)[page.owner]
        is_outer = np.zeros(len(is_table), bool)
        is_outer[page.nearest(is_table)[page.parent[is_table]]] = True
        is_outer[tables[(tags == "h1") | (tags == "h2")]] = True
        is_wordy = page.sums(page.within(((page.tag == "td") & (self._size > _LONGEST_CELL)))) > 0
        is_data = is_table & ~is_outer & (~is_wordy | (page.sums(page.within(page.tag == "th")) > 0))
        is_data |= page.tag == "pre"
        is_own = ~page.highest(self._frames) & (page.start > page.title) & (2 * page.sums(page.linked) < self._size)
        is_own &= self._lines_of(page.region)[page.start] & (page.end - page.start > 3 * is_table)
        if "own" in OFF: is_own &= False
        return page.within(is_data & ((page.sums(kept) > 0) | is_own))

    def prices(self, kept: Array) -> Array:
        """The first by the heading, and those of the goods that are kept."""
        page = self._page
        is_price = page.is_price & ~self._is_framed
        groups = page.nearest(page.sums(~page.is_price) > 0)[page.owner]
        found = is_price & (2 * page.sums(kept * page.size) > self._size - page.sums(page.is_price * page.size))[groups]
        if "goods" in OFF: found &= False
        if page.title >= 0:
            is_near = is_price & (page.linked == 0) & (page.title - 3 <= page.place) & (page.place < page.title + _NEAR)
            found[np.flatnonzero(is_near)[:3]] = True
        return found  # type: ignore[no-any-return]


def chosen(page: Layout, chances: Array | None, *, is_forum: bool) -> list[int]:
    """`chances` are the model's, if they are at hand."""
    rules = _Rules(page, is_forum)
    if len({box.names for box in page.outline.boxes if box.names}) <= _PLAIN_NAMES and "plain" not in OFF:
        kept = rules.of_plain_page()
    else:
        kept = _likeliest(page, load().chances(page, is_forum=is_forum) if chances is None else chances)
        if "doc" not in OFF: kept |= rules.of_documents()
        for rule in (rules.data, rules.amid, rules.headings, rules.prices, rules.data):
            if rule.__name__ not in OFF: kept |= rule(kept)
    if page.title >= 0 and "title" not in OFF:
        kept[page.title] = True
    return np.flatnonzero(kept).tolist()  # type: ignore[no-any-return]


def main_lines(outline: Outline, *, is_forum: bool) -> list[int]:
    """Their numbers. In a forum the replies are the content, and elsewhere comments are not."""
    return chosen(Layout(outline), None, is_forum=is_forum) if outline.lines else []
