"""Link traps, by one measure: how many pages of a URL pattern still bring something new.

A page is redundant if it says what another of its host has said, or if both its URL and its text only put known parts
together. A pattern is exhausted when nearly all its latest pages are redundant. A link is held back only if it leads
from a redundant page into an exhausted pattern, so whatever a page with new content links to is fetched.
"""

from __future__ import annotations

import hashlib
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from crawltune.urls import patterns
from crawltune.urls.normalize import host_of

SAMPLED_WORDS = 64
REDUNDANT_FOR_EACH_NEW = 3
_FOOTER = 1000  # characters. Time stamps mostly stand there, and looking for them is slow
_WORD = re.compile(r"[^\W_]+")
_DAYS = "mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
_OF_DATE = re.compile(rf"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?|(?:19|20)\d\d|{patterns.MONTHS}|{_DAYS}")
_DATED_TEXT = re.compile(rf"\b(?:{patterns.MONTHS}),? (?:\d\d?,? )?[12]\d{{3}}\b|\b[12]\d{{3}}-\d\d?\b")
_TOKEN = re.compile(r"(?=[a-z]*+\d)[a-z\d]{12,}")
_FEW_TOKENS = 3  # more are a list of ids, and no request's or visitor's
_LEAF = re.compile(r"[^/?]+\.\w+")


class Gist(NamedTuple):
    word_set_hash: int  # equal for pages with the same words
    words: list[int]  # the least hashes of those words, which are the same sample on every page


def gist_of(words: Iterable[str]) -> Gist:
    hashes = sorted(crc32(word.encode(errors="replace")) for word in words)
    digest = hashlib.blake2b(repr(hashes).encode(), digest_size=8).digest()
    return Gist(int.from_bytes(digest, signed=True), heapq.nsmallest(SAMPLED_WORDS, hashes))


def own_words(url: str, text: str, without_volatile: Callable[[str], str]) -> set[str]:
    """What a page says, apart from its own address, its request, and the date that it is about."""
    address = url[url.index("/", 8) :]
    text = text[:-_FOOTER] + without_volatile(text[-_FOOTER:])
    if not patterns.is_generated(url):  # a folder's name is content, such as a version's number
        text = text.replace(address, " ").replace(unquote(address), " ") if address != "/" else text
        return set(_WORD.findall(text.lower()))
    text = text.lower()
    words = set(_WORD.findall(" ".join(set(text.split())))).difference(patterns.words_of(url))
    if len(tokens := [word for word in words if len(word) >= 12 and _TOKEN.fullmatch(word)]) <= _FEW_TOKENS:
        words.difference_update(tokens)
    if patterns.is_dated(url) or _DATED_TEXT.search(text):
        return {word for word in words if not _OF_DATE.fullmatch(word)}
    return words


class Sample(NamedTuple):
    """A page that was fetched lately."""

    age: int  # in rounds
    hops: int
    url: str
    word_set_hash: int
    words: list[int]


def redundant_among(samples: Iterable[Sample]) -> set[str]:
    """Among plain URLs, only what lies nearer to a seed counts as known: sites keep versions side by side."""
    seen = defaultdict[str, dict[object, int]](dict)  # for each host, at how many hops each thing was first met
    redundant = set()
    for page in sorted(samples, key=lambda each: (-each.age, each.hops, each.url)):
        known = seen[host_of(page.url)]
        far = 1 << 31
        limit = far if patterns.is_generated(page.url) else page.hops
        parts = [*page.words, *patterns.choices_of(page.url)]
        if known.get((page.word_set_hash,), far) < limit or all(known.get(part, far) < limit for part in parts):
            redundant.add(page.url)
        for part in ((page.word_set_hash,), *parts):
            known.setdefault(part, page.hops)
    return redundant


@dataclass
class _Tally:
    redundant: int = 0
    new: int = 0
    hops: set[int] = field(default_factory=set)  # of the redundant ones
    is_generated: bool = False
    last_age: int | None = None  # of the latest round with a new page, before which nothing counts


def exhausted_among(samples: Iterable[Sample], redundant: set[str], least: int) -> set[str]:
    """The patterns with so many redundant pages since their last new one, that round included.

    Folders that repeat themselves at two depths need a quarter as many: unlike a calendar, they have no gaps to bridge.
    """
    tallies = defaultdict[str, _Tally](_Tally)
    for page in sorted(samples, key=lambda each: each.age):
        for tally in map(tallies.__getitem__, patterns.patterns_of(page.url)):
            if tally.last_age is not None and page.age > tally.last_age:
                continue
            tally.is_generated |= patterns.is_generated(page.url)
            if page.url in redundant:
                tally.redundant += 1
                tally.hops.add(page.hops)
            else:
                tally.new += 1
                tally.last_age = page.age
    return {
        pattern
        for pattern, tally in tallies.items()
        if tally.redundant >= REDUNDANT_FOR_EACH_NEW * tally.new
        and (tally.redundant >= least if tally.is_generated else 4 * tally.redundant >= least and len(tally.hops) > 1)
    }


def held_by(source: str, link: str, exhausted: set[str]) -> str | None:
    """The pattern for which a redundant page's link is held back. A plain file beside the page leads no deeper."""
    folder = source[: source.partition("?")[0].rindex("/") + 1]
    if link.startswith(folder) and _LEAF.fullmatch(link, len(folder)) and not patterns.is_generated(link):
        return None
    return next((pattern for pattern in patterns.patterns_of(link) if pattern in exhausted), None)


def _leading_out(
    links: Mapping[str, Sequence[str]], exhausted: set[str], is_new: Callable[[str], bool]
) -> Iterator[str]:
    """The pages that are the first to link to a new URL of another pattern, which is not exhausted."""
    met = set[str]()
    for url, targets in sorted(links.items()):
        own = patterns.patterns_of(url)
        others = (link for link in targets if link not in met and patterns.patterns_of(link) != own)
        fresh = [link for link in others if not held_by(url, link, exhausted)]
        met.update(fresh)
        if any(map(is_new, fresh)):
            yield url


class Traps(NamedTuple):
    redundant: list[str]  # pages of the last round
    exhausted: list[str]


def traps_among(links: Mapping[str, Sequence[str]], exhausted: set[str], is_new: Callable[[str], bool]) -> Traps:
    """`links` are those of the last round's redundant pages. A list that leads to new pages yields those."""
    sizes = Counter(pattern for url in links for pattern in patterns.patterns_of(url))
    while True:
        lists = set(_leading_out(links, exhausted, is_new))
        counts = Counter(pattern for url in lists for pattern in patterns.patterns_of(url))
        yielding = {each for each, count in counts.items() if count * (REDUNDANT_FOR_EACH_NEW + 1) > sizes[each]}
        if not yielding & exhausted:
            return Traps(sorted(links.keys() - lists), sorted(exhausted))
        exhausted = exhausted - yielding
