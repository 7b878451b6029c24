"""Which lines of a page are its main content. A model proposes them, and rules see to it that nothing vital is lost."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from crawltune.parse.extract.main.layout import Array, Layout
from crawltune.parse.extract.main.model import load
from crawltune.parse.extract.main.outline import Outline
from crawltune.parse.extract.main.safeguards import Safeguards

TABULAR = frozenset(("pre", "td", "th"))

_PLAIN_NAMES = 8  # A page with no more kinds of named boxes is unlike those that the model has learned from.
_LENIENCE = 0.8  # the lower, the sooner a doubtful line is left out


def _likeliest(page: Layout, chances: Array) -> Array:
    """As many of the likeliest lines as give the highest F1 to expect."""
    order = np.argsort(-chances, kind="stable")
    right = (chances * page.size)[order].cumsum()
    score = right / (page.size[order].cumsum() + _LENIENCE * right[-1])
    return chances >= float(chances[order[score.argmax()]])


def choose(page: Layout, chances: Callable[[], Array], *, is_forum: bool) -> list[int]:
    """`chances` asks the model, which a plain page does not need."""
    rules = Safeguards(page, is_forum=is_forum)
    if len({box.names for box in page.outline.boxes if box.names}) <= _PLAIN_NAMES:
        kept = rules.of_plain_page()
    else:
        kept = rules.mended(_likeliest(page, chances()))
    return np.flatnonzero(kept | (page.place == page.title)).tolist()


def main_lines(outline: Outline, *, is_forum: bool) -> list[int]:
    """Their numbers. In a forum the replies are the content, and elsewhere comments are not."""
    if not outline.lines:
        return []
    page = Layout(outline)
    return choose(page, lambda: load().chances(page, is_forum=is_forum), is_forum=is_forum)
