"""How one content differs from another: by its title and its Markdown, apart from noise."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from crawltune.model.document import Choice, Content
from crawltune.parse.decode.noise import MARK, is_stamp, without_noise
from crawltune.parse.diff.lines import unified
from crawltune.parse.formats.json import compared_lines
from crawltune.parse.formats.plain import plain_markdown

_SENTENCE_END = re.compile(r"(?<=[.!?。]) ")
_FENCE = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}+(?=[^`]*$)|~{3,}+)")
_LABEL = 40  # characters. A line this short may say what the time below it is for


def _lines(content: Content, is_plain: bool) -> Iterator[tuple[str, bool]]:
    """Each with whether every character in it counts, as in code."""
    yield f"Title: {content.title or ''}", False
    fence = ""
    text = content.main_text if is_plain else content.markdown or ""
    for line in text.split("\n") if content.lines or not is_plain else _SENTENCE_END.split(text):
        if (found := _FENCE.match(line)) and found[1].startswith(fence):
            fence = "" if fence else found[1]
        if fence or line.strip():
            yield line, bool(fence)


def _keys(lines: list[tuple[str, bool]], shared: set[tuple[str, bool]]) -> Iterator[str]:
    for number, (line, is_exact) in enumerate(lines):
        if is_exact or (line, is_exact) in shared:
            yield line
            continue
        above = lines[number - 1][0]
        is_labelled = number > 1 and not above.startswith("# ") and (len(above) < _LABEL or above[-1:] not in ".!?。")
        yield MARK if is_stamp(line) and not is_labelled else without_noise(line)


def _of_json(old: str, new: str) -> str | None:
    (one, one_whole), (other, other_whole) = compared_lines(old), compared_lines(new)
    return None if one_whole == other_whole else unified(one, other, one, other)


def difference(old: Content, new: Content, is_json: bool = False) -> str | None:
    """None if they say the same, and else a diff, which may be empty."""
    if (old.title, old.markdown) == (new.title, new.markdown):
        return None
    if is_json and old.markdown and new.markdown and old.lines and new.lines:
        return _of_json(old.markdown, new.markdown)
    # Markdown that has no structure only adds escapes to the text.
    is_plain = all((each.markdown or "") == plain_markdown(each.main_text) for each in (old, new))
    one, other = list(_lines(old, is_plain)), list(_lines(new, is_plain))
    shared = set(one) & set(other)
    old_keys, new_keys = list(_keys(one, shared)), list(_keys(other, shared))
    return unified([line for line, _ in one], [line for line, _ in other], old_keys, new_keys) or None


def steadied(old: Choice, new: Choice) -> list[int]:
    """The new page's lines, if each that the old one had too is chosen as it was there.

    Something new around the content may move its edge, although the page has neither gained nor lost those lines.
    """
    was_chosen = set(old.chosen)
    verdicts, places = defaultdict[str, list[bool]](list), defaultdict[str, list[int]](list)
    for number, line in enumerate(old.lines):
        verdicts[line].append(number in was_chosen)
    for number, line in enumerate(new.lines):
        places[line].append(number)
    settled = {
        number: verdict
        for line, numbers in places.items()
        if len(verdicts[line]) == len(numbers)
        for number, verdict in zip(numbers, verdicts[line], strict=True)
    }
    is_chosen = set(new.chosen)
    return [number for number in range(len(new.lines)) if settled.get(number, number in is_chosen)]
