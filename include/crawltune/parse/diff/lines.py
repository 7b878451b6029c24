"""The difference between two lists of lines, in the unified form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

MAX_DIFF = 100_000  # characters
_CONTEXT = 1  # lines

Gap = tuple[int, int, int, int]  # the start and end of old lines, and of the new ones that took their place


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Lines that only one side has are set aside first. What is left differs little, which takes near linear time."""
    shared = {line: number for number, line in enumerate(set(old) & set(new))}
    old_places, new_places = ([n for n, line in enumerate(lines) if line in shared] for lines in (old, new))
    edits = Levenshtein.editops(
        [shared[old[n]] for n in old_places], [shared[new[n]] for n in new_places], score_hint=31
    )
    for block in edits.as_matching_blocks():
        yield from zip(
            old_places[block.a : block.a + block.size], new_places[block.b : block.b + block.size], strict=True
        )


def _hunks(old: Sequence[str], new: Sequence[str]) -> list[list[Gap]]:
    hunks: list[list[Gap]] = []
    old_start = new_start = 0
    for old_end, new_end in (*_matches(old, new), (len(old), len(new))):
        if (old_start, new_start) != (old_end, new_end):
            if not hunks or old_start - hunks[-1][-1][1] > 2 * _CONTEXT:
                hunks.append([])
            hunks[-1].append((old_start, old_end, new_start, new_end))
        old_start, new_start = old_end + 1, new_end + 1
    return hunks


def _shown(hunk: list[Gap], old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    (old_start, _, new_start, _), (_, old_end, _, new_end) = hunk[0], hunk[-1]
    before, after = min(_CONTEXT, new_start), min(_CONTEXT, len(new) - new_end)
    sides = (
        (start - before + 1, end - start + before + after)
        for start, end in ((old_start, old_end), (new_start, new_end))
    )
    yield "@@ -{},{} +{},{} @@".format(*next(sides), *next(sides))
    place = new_start - before
    for a, b, c, d in hunk:
        for mark, lines in ((" ", new[place:c]), ("-", old[a:b]), ("+", new[c:d])):
            yield from (mark + line for line in lines)
        place = d
    yield from (f" {line}" for line in new[place : place + after])


def unified(old: Sequence[str], new: Sequence[str], old_keys: Sequence[str], new_keys: Sequence[str]) -> str:
    """Lines count as equal if their keys are."""
    text = "\n".join(line for hunk in _hunks(old_keys, new_keys) for line in _shown(hunk, old, new))
    return text if len(text) <= MAX_DIFF else f"{text[:MAX_DIFF]}\n... the rest is cut"
