"""What stays whatever the model says. A hole in a text, a table or a listing is much worse than a stray line."""

from __future__ import annotations

import re

import numpy as np

from crawltune.parse.extract.main.layout import Array, Layout
from crawltune.parse.extract.main.roles import STOCK, Part, is_document, is_inset, may_hold_price

# Sizes are in characters.
_LEAST_PROSE = 250  # less does not show what is a menu
_PARAGRAPH = 60
_LONG_LINE = 120
_LONGEST_CELL = 300  # in a table of data that has no header
_NEAR = 25  # lines from a product's name to its price
_FEW_NAMES = 5
_MOSTLY = 0.6
_VARIANTS = re.compile(r"^fieldset|swatch|(?:variant|size|colou?r)s?[-_]?(?:picker|select|option|item|list)")
_WRAPPERS = ("div", "section", "form", "figure")


class Safeguards:
    """`kept` and what the methods return have a truth value for each line."""

    def __init__(self, page: Layout, *, is_forum: bool) -> None:
        self._page = page
        self._size = page.sums(page.size)
        self._tags = page.tag[page.owner]
        self._comments = (page.part == Part.COMMENTS) & (not is_forum)
        self._frames = (page.part == Part.LIKE_FRAME) | self._comments
        self._is_framed = page.within(self._frames)
        self._insets = np.array(
            [box.tag in ("pre", "dl", "table", "details") or is_inset(box.names) for box in page.outline.boxes]
        )
        self._is_manual = bool((page.tag == "pre").any()) and not is_forum

    def _lines_of(self, box: int) -> Array:
        page = self._page
        return (page.place >= int(page.start[box])) & (page.place < int(page.end[box]))

    def _without(self, kept: Array, unwanted: Array) -> Array:
        """Unless they are nearly all that the page says."""
        size = self._page.size
        return kept & ~unwanted if 10 * size[kept & ~unwanted].sum() > size[kept].sum() else kept

    def _plain_region(self) -> int:
        """The declared one, or the smallest box with the heading or a telling name, and with most of the text."""
        page = self._page
        if page.region != page.body:
            return page.region
        own, shown = page.sums(np.array([page.size - page.linked, page.size]) * ~self._is_framed)
        is_marked = page.holding(page.title) | (page.part == Part.CONTENT) | (page.part == Part.BODY)
        fits = is_marked & (page.end - page.start > 1) & (own >= 0.9 * own[-1]) & (shown >= 0.3 * shown[-1])
        return int(fits.argmax()) if fits.any() else page.body

    def of_plain_page(self) -> Array:
        """All that it says, but for what is named as something else, and a menu above its text."""
        page = self._page
        kept = self._lines_of(region := self._plain_region())
        kept = self._without(kept, page.within(self._comments))
        if (own := kept & ~page.within(page.part == Part.LIKE_FRAME)).any():
            kept = own if page.prose[own].sum() > _LEAST_PROSE else self._without(kept, ~own)
        if region == page.body and page.prose[kept].sum() > _LEAST_PROSE:
            kept = kept & (page.last(kept & (4 * page.linked < 3 * page.size)) >= 0)
        return kept

    def _documents(self) -> Array:
        """What a manual or a wiki marks as its author's text. The names in there are the author's, too."""
        page = self._page
        boxes = np.array([is_document(box.names) for box in page.outline.boxes]) & ~page.highest(self._frames)
        is_menu = self._frames & (2 * page.sums(page.linked) > self._size) & ~page.highest(self._insets)
        own = page.sums(page.size * ~self._is_framed)
        return page.within(boxes & (own > own[page.region] / 3)) & ~page.within(is_menu)

    def _plain_texts(self) -> Array:
        """A `main`, or an article with the heading, that has next to no named boxes: no part of it is a widget."""
        page, boxes = self._page, self._page.outline.boxes
        found = np.zeros(len(page.place), bool)
        is_article = (page.tag == "article") & page.holding(page.title)
        for box in {page.region, int(is_article.argmax()) if is_article.any() else page.body} - {page.body}:
            inner = np.flatnonzero(page.start[:box] >= page.start[box])
            if len({boxes[number].names for number in inner.tolist()} - {""}) <= _FEW_NAMES:
                found |= self._lines_of(box)
        return found

    def _alike(self, kept: Array) -> Array:
        """Paragraphs that are built like the kept ones, so that a long text or thread keeps its end."""
        page = self._page
        paths = page.path[page.owner]
        is_kept = np.bincount(paths, kept * page.size) > _MOSTLY * np.bincount(paths, page.size)
        return np.asarray(is_kept[paths] & (page.prose > _PARAGRAPH) & ~self._is_framed)

    def _amid(self, kept: Array) -> Array:
        """What stands between kept lines of a text. A named box there is a teaser or the like, except in a manual."""
        page = self._page
        is_lost = page.sums(kept) == 0
        around = page.nearest(~is_lost)[page.owner]
        size = page.sums(kept * page.size)
        is_text = (size > _MOSTLY * self._size)[around]
        if self._is_manual:
            is_own = self._lines_of(int((size >= 0.9 * size[page.body]).argmax()))
        else:
            is_wrapper = np.array([bool(box.names) and box.tag in _WRAPPERS for box in page.outline.boxes])
            is_own = is_text & ~page.within(is_wrapper & is_lost) & (self._tags != "figcaption")
        is_inset = page.within(self._insets) & is_text | page.within(self._insets & ~is_lost & (page.tag != "table"))
        is_between = (page.last(kept) >= 0) & (page.next(kept) < len(kept))
        return np.asarray((is_own | is_inset) & is_between & ~page.within(self._frames & is_lost))

    def _headings(self, kept: Array) -> Array:
        """Those of kept lines."""
        page = self._page
        leads_on = kept.take(page.next(~page.is_heading), mode="clip")
        return np.asarray(page.is_heading & leads_on & (page.place > page.title) & ~self._is_framed)

    def _data(self, kept: Array) -> Array:
        """Whole tables of data and blocks of code: those that are kept in part, and those below the heading."""
        page = self._page
        is_table = page.tag == "table"
        tables = page.nearest(is_table)
        is_layout = np.zeros(len(is_table), bool)
        is_layout[tables[page.parent[is_table | (page.tag == "h1") | (page.tag == "h2")]]] = True
        has_long_cell = page.sums(page.within((page.tag == "td") & (self._size > _LONGEST_CELL))) > 0
        is_layout |= has_long_cell & (page.sums(page.within(page.tag == "th")) == 0)
        is_own = ~page.highest(self._frames) & (page.start > page.title) & (2 * page.sums(page.linked) < self._size)
        is_own &= self._lines_of(page.region)[page.start] & (page.end - page.start > 3 * is_table)
        return page.within(((is_table & ~is_layout) | (page.tag == "pre")) & ((page.sums(kept) > 0) | is_own))

    def _prices(self, kept: Array) -> Array:
        """The first ones by the heading, and those of goods that are kept."""
        page = self._page
        is_price = page.is_price & ~self._is_framed
        goods = page.nearest(page.sums(~page.is_price) > 0)[page.owner]
        found: Array = is_price & (page.sums((2 * kept - 1) * page.size * ~page.is_price) > 0)[goods]
        if page.title >= 0:
            is_near = (page.place < page.title + _NEAR) | self._lines_of(page.region) & (page.region != page.body)
            is_near &= (page.linked == 0) & (page.place >= page.title - 3)
            if "product" in page.outline.kind and not (is_price & is_near).any():  # as in a box `product-subscription`
                is_own = np.array([may_hold_price(box.tag, box.names) for box in page.outline.boxes])
                is_price = page.is_price & ~page.within(self._frames & ~is_own | self._comments)
            found[np.flatnonzero(is_price & is_near)[:3]] = True
        return found

    def _stock(self) -> Array:
        """The only such line by the heading, but no variant's. One that the structured data denies is not shown."""
        page, outline = self._page, self._page.outline
        states = [STOCK[name] for name in outline.stock or STOCK]
        is_near = (page.title >= 0) & (page.place > page.title) & (page.place < page.title + _NEAR)
        near = np.flatnonzero(is_near & (page.size < _PARAGRAPH) & (page.linked == 0) & ~self._is_framed).tolist()
        found = [n for n in near if any(state.match(outline.lines[n].text) for state in states)]
        if found:
            is_variants = page.within(np.array([bool(_VARIANTS.search(f"{b.tag} {b.names}")) for b in outline.boxes]))
            found = [number for number in found if not is_variants[number]]
        return np.asarray(page.place == (found[0] if len({outline.lines[n].text for n in found}) == 1 else -1))

    def _repeats(self, kept: Array) -> Array:
        """Pages hold text twice, for wide and narrow screens. But a manual repeats itself on purpose."""
        page = self._page
        first = np.full(len(kept), len(kept))
        np.minimum.at(first, page.first_copy[kept], page.place[kept])
        is_copy = (page.place > first[page.first_copy]) & (page.size > _LONG_LINE)
        return is_copy & ~page.within(self._insets) & (not self._is_manual)

    def mended(self, kept: Array) -> Array:
        """From the model's choice."""
        kept = self._without(kept, self._page.within(self._comments))
        for rule in (self._alike, self._data, self._amid):
            kept = kept | rule(kept)
        kept = kept & ~self._repeats(kept)
        if (plain := self._plain_texts() & ~self._is_framed).any():
            kept = plain | kept & ((self._page.prose > 0) | (self._page.last(plain) >= 0))  # without a menu above it
            kept = kept & ((self._page.place < self._page.end[self._page.region]) | (self._page.size > _PARAGRAPH))
        if (written := self._documents()).any():
            kept = kept & ~self._is_framed | written
        for rule in (self._headings, self._prices, self._data):
            kept = kept | rule(kept)
        return kept | self._stock()
