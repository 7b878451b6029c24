"""How one copy's content differs from another's."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from crawltune.model.document import Content
from crawltune.parse.decode.volatile import without_volatile

MAX_DIFF = 100_000  # characters
_MATCHED_LINES = 2000  # matching more could take minutes
_SENTENCE_END = re.compile(r"(?<=[.!?。]) ")


def _parts(lines: Iterable[str]) -> list[str]:
    """Code is compared line by line."""
    return [part for line in lines for part in line.split("\n")]


class _Version:
    """A copy's title and main content as lines, and the same as they are compared."""

    def __init__(self, content: Content) -> None:
        self.lines = [f"Title: {content.title or ''}"]
        self.lines += _parts(content.lines) or _SENTENCE_END.split(content.text or "")
        self._exact = set(_parts(content.exact))
        self._others = _parts(content.others)

    def keys(self, shared: set[str]) -> tuple[list[str], Counter[str]]:
        """Those of the lines, and how often each occurs anywhere on the page."""
        keys = [
            line if line in shared or line in self._exact else without_volatile(line)
            for line in self.lines + self._others
        ]
        return keys[: len(self.lines)], Counter(keys)

    @property
    def every(self) -> set[str]:
        return {*self.lines, *self._others}


def _hunks(old: list[str], new: list[str]) -> Iterator[list[tuple[str, int, int, int, int]]]:
    same = enumerate(zip(old, new, strict=False))
    start = max(0, next((n for n, (one, other) in same if one != other), min(len(old), len(new))) - 1)
    ends = enumerate(zip(reversed(old[start:]), reversed(new[start:]), strict=False))
    tail = max(0, next((n for n, (one, other) in ends if one != other), min(len(old), len(new)) - start) - 1)
    sides = (lines[start : len(lines) - tail] for lines in (old, new))
    one, other = (lines[: 10 * _MATCHED_LINES] for lines in sides)
    for group in difflib.SequenceMatcher(None, one, other, autojunk=len(one) > _MATCHED_LINES).get_grouped_opcodes(1):
        yield [(kind, a + start, b + start, c + start, d + start) for kind, a, b, c, d in group]


def _diff(old: _Version, new: _Version, old_keys: list[str], new_keys: list[str]) -> str:
    """In the unified form. Lines that differ only in their volatile parts count as equal."""
    found = []
    for hunk in _hunks(old_keys, new_keys):
        (_, first, _, new_first, _), (_, _, last, _, new_last) = hunk[0], hunk[-1]
        found.append(f"@@ -{first + 1},{last - first} +{new_first + 1},{new_last - new_first} @@")
        for kind, a, b, c, d in hunk:
            marked = [(" ", new.lines[c:d])] if kind == "equal" else [("-", old.lines[a:b]), ("+", new.lines[c:d])]
            found += [mark + line for mark, lines in marked for line in lines]
    text = "\n".join(found)
    return text if len(text) <= MAX_DIFF else f"{text[:MAX_DIFF]}\n... the rest is cut"


def _text_diff(old: _Version, new: _Version) -> str:
    shared = old.every & new.every
    (old_keys, old_counts), (new_keys, new_counts) = old.keys(shared), new.keys(shared)
    # A change around the content may move its edge. So a line counts only if the page has gained, lost or moved it.
    differing = (old_counts - new_counts) + (new_counts - old_counts)
    both = set(old_keys) & set(new_keys)
    one, other = ([key for key in keys if key in both or key in differing] for keys in (old_keys, new_keys))
    return "" if one == other else _diff(old, new, old_keys, new_keys)


def difference(old: Content, new: Content, *, is_whole: bool = True) -> str | None:
    """For two bodies that differ: None if they say the same, and else a diff, which may be empty."""
    is_alike = (old.title, old.text, old.lines) == (new.title, new.text, new.lines)
    diff = "" if is_alike else _text_diff(_Version(old), _Version(new))
    # Of a file that gives no text, or not all of it, only the bytes are known.
    is_known = (old.text or old.title) and is_whole
    return None if is_known and not diff and old.fields == new.fields else diff
