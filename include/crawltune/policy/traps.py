"""Link traps, by one measure: how many pages of a URL pattern still bring something new.

A page is redundant if it says what another of its host has said, or if both its URL and its text only put known parts
together. A pattern is exhausted when nearly all its latest pages are redundant. A link is held back only if it leads
from a redundant page into an exhausted pattern, so whatever a page with new content links to is fetched. So is
a link to a kind of page that has not been tried. Pages that are only nearly alike get much more patience, and the
cells of a table count as new. Far from the seeds, a chain goes on only while it does more than count.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from crawltune.policy import readings
from crawltune.policy.readings import FEW_NUMBERS, Numbers
from crawltune.urls import patterns
from crawltune.urls.normalize import host_of

SAMPLED_WORDS = 64
REDUNDANT_FOR_EACH_NEW = 3
PATIENCE_WITH_ALIKE = 8  # times that with redundant pages
FAR = 200  # hops, which only chains reach
_FOOTER = 1000  # characters. Time stamps mostly stand there, and looking for them is slow
_WORD = re.compile(r"[^\W_]+")
_DAYS = "mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
_DAY = r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_SMALL_NUMBER = re.compile(_DAY)
_OF_DATE = re.compile(rf"{_YEAR}|{patterns.MONTHS}|{_DAYS}")
# Only its neighbours show that a small number is a day or a month, and no reading.
_DATE = re.compile(
    rf"\b(?:{_YEAR}(?:[-/.]\d\d?){{1,2}}|(?:\d\d?[-/.]){{1,2}}{_YEAR}|{_DAY}\.? (?:of )?(?:{patterns.MONTHS})"
    rf"|\d\d?\.? [^\W\d]+ {_YEAR}|(?:{patterns.MONTHS}|{_DAYS}|week)[.,]? {_DAY})\b"
)
_DATED_TEXT = re.compile(
    rf"\b(?:(?:{patterns.MONTHS}),? (?:\d\d?,? )?[12]\d{{3}}|[12]\d{{3}}-\d\d?|\d\d?[./]\d\d?[./][12]\d{{3}}"
    rf"|\d\d?\. [^\W\d]+ {_YEAR}|{_DAY}\.? (?:{patterns.MONTHS})|(?:{patterns.MONTHS}) {_DAY})\b"
)
# How busy the server is. It would pass for a table's reading.
_LOAD = re.compile(
    r"\b\d++ (?:(?:users?|visitors?|guests?|members?|people) (?:\w+ ){0,2})?online\b|\bonline(?: now)?: ?\d++"
    r"|\b(?:results?|hits|matches|found|took) \(?(?:in )?\d[\d.,]*+ ?(?:ms|s|secs?|seconds)\b",
    re.IGNORECASE,
)
_EMBEDDING = re.compile(rb"<(?:img|video|audio|source|embed)\s[^<>]*+", re.IGNORECASE)
_SOURCE = re.compile(rb"""[\s-]src=["']?+(?!data:)([^\s"']++)""", re.IGNORECASE)
# A document's links lack the texts of repeated targets, as those of chosen filters are.
_LINK_TEXT = re.compile(rb"<a\s[^<>]*+>((?:[^<]++|<(?!/?a\b)[^<>]*+>)*+)", re.IGNORECASE)
_SHOWN_NUMBER = re.compile(rb"<[^<>]*+>|(\d++)")
_TOKEN = re.compile(r"(?=[a-z]*+\d)[a-z\d]{12,}")
_FEW_TOKENS = 3  # more are a list of ids, and no request's or visitor's


class Gist(NamedTuple):
    word_set_hash: int  # equal for pages with the same words and images
    words: list[int]  # the least hashes of those words, which are the same sample on every page
    images: list[int] | None = None
    wording_hash: int | None = None  # equal for pages that differ only in numbers and images
    numbers: list[int] | None = None


def _hashes(words: Iterable[str]) -> list[int]:
    return sorted(crc32(word.encode(errors="replace")) for word in words)


def _digest(hashes: list[int]) -> int:
    return int.from_bytes(hashlib.blake2b(repr(hashes).encode(), digest_size=8).digest(), signed=True)


def gist_of(url: str, words: Collection[str], images: Iterable[str] = (), html: bytes = b"") -> Gist:
    """A number in a link's text is about another page."""
    figures = {word for word in words if word.isdecimal()}
    wording, shown = _hashes(word for word in words if word not in figures), _hashes(images)
    hashes = sorted(wording + _hashes(figures))
    sample = hashes[:SAMPLED_WORDS] + _hashes(word for word in words if " " in word)  # readings are never left out
    gist = Gist(_digest(hashes + shown), sample, shown[:SAMPLED_WORDS])
    if figures:
        figures.difference_update(map(bytes.decode, _SHOWN_NUMBER.findall(b" ".join(_LINK_TEXT.findall(html)))))
    if len(figures) > SAMPLED_WORDS:
        return gist
    values = {int(each) if len(each) < 10 else crc32(each.encode()) for each in figures}
    return gist._replace(wording_hash=_digest(wording), numbers=sorted(readings.own_numbers(url, values)))


def own_images(url: str, html: bytes, links: Iterable[str]) -> set[str]:
    """The addresses of a page's images and recordings, which may be all that it has to show."""
    sources = {source for tag in _EMBEDDING.findall(html) for source in _SOURCE.findall(tag)}
    linked = " ".join(links) if sources else ""
    return {patterns.lasting_part(each.decode(errors="replace").replace("&amp;", "&"), url, linked) for each in sources}


def own_words(url: str, text: str, without_volatile: Callable[[str], str]) -> set[str]:
    """What a page says, apart from its own address, its request, and the date that it is about.

    The small numbers of a dated page count as one word, since any one of them soon comes again. So does a place
    in a list that states its end.
    """
    address = url[url.index("/", 8) :]
    text = text[:-_FOOTER] + _LOAD.sub(" ", without_volatile(text[-_FOOTER:]))
    place = readings.place_before_end(url, f"{text[:_FOOTER]}\n{text[-_FOOTER:]}")
    placed = set() if place is None else {f"{place} of"}
    if not (patterns.is_generated(url) or patterns.is_numbered(url)):  # a folder's name is content, as a version's
        text = text.replace(address, " ").replace(unquote(address), " ") if address != "/" else text
        return set(_WORD.findall(text.lower())) | placed
    text = text.lower()
    echoed = set(patterns.words_of(url))
    is_dated = patterns.is_dated(url)
    if has_dates := is_dated or _DATED_TEXT.search(text):
        text = _DATE.sub(" ", text)
    words = set(_WORD.findall(" ".join(set(text.split())))) - echoed | placed
    if len(tokens := [word for word in words if len(word) >= 12 and _TOKEN.fullmatch(word)]) <= _FEW_TOKENS:
        words.difference_update(tokens)
    if is_dated and (small := {word for word in words if _SMALL_NUMBER.fullmatch(word)}):
        words -= small
        words.add(" ".join(["#", *(word for word in _WORD.findall(text) if word in small)]))
    return {word for word in words if not _OF_DATE.fullmatch(word)} if has_dates else words


class Sample(NamedTuple):
    """A page that was fetched lately."""

    age: int  # in rounds
    hops: int
    url: str
    word_set_hash: int
    words: list[int]
    images: list[int] | None = None
    wording_hash: int | None = None
    numbers: list[int] | None = None


def _oldest_first(samples: Iterable[Sample]) -> list[Sample]:
    return sorted(samples, key=lambda each: (-each.age, each.hops, each.url))


def redundant_among(samples: Iterable[Sample]) -> set[str]:
    """Among plain URLs, only what lies nearer to a seed counts as known: sites keep versions side by side."""
    seen = defaultdict[str, dict[object, int]](dict)  # for each host, at how many hops each thing was first met
    redundant = set()
    for page in _oldest_first(samples):
        if patterns.is_numbered(page.url):  # most such pages are real, so they are at most alike
            continue
        known = seen[host_of(page.url)]
        far = 1 << 31
        limit = far if patterns.is_generated(page.url) else page.hops
        parts = [*page.words, *(page.images or ()), *patterns.choices_of(page.url)]
        if known.get((page.word_set_hash,), far) < limit or all(known.get(part, far) < limit for part in parts):
            redundant.add(page.url)
        for part in ((page.word_set_hash,), *parts):
            known.setdefault(part, page.hops)
    return redundant


def alike_among(samples: Iterable[Sample]) -> set[str]:
    """The pages with another's wording and no new image. A few numbers may differ if the URL has no new part."""
    seen = defaultdict[str, set[object]](set)
    latest: dict[tuple[str, int], set[int]] = {}
    alike = set()
    for page in _oldest_first(samples):
        known = seen[host := host_of(page.url)]
        choices, images, numbers = patterns.choices_of(page.url), page.images or (), set(page.numbers or ())
        may_be_endless = page.hops >= FAR or patterns.is_generated(page.url) or patterns.is_numbered(page.url)
        if page.wording_hash is not None and may_be_endless:
            most = FEW_NUMBERS if choices <= known and not patterns.is_dated(page.url) else 0
            theirs = latest.get((host, page.wording_hash))
            latest[host, page.wording_hash] = numbers
            if theirs is not None and len(numbers - theirs) <= most and known.issuperset(images):
                alike.add(page.url)
        known.update(choices, images)
    return alike


def _by_wording(samples: Iterable[Sample], rule: Callable[[list[Numbers]], Iterable[str]]) -> set[str]:
    """The pages that a rule picks among those of a host that differ only in their numbers."""
    groups = defaultdict[object, list[Numbers]](list)
    for page in _oldest_first(samples):
        if page.wording_hash is not None:
            key = (host_of(page.url), page.wording_hash, *(page.images or ()))
            groups[key].append(Numbers(page.url, set(page.numbers or ())))
    return {url for pages in groups.values() if len(pages) > 1 for url in rule(pages)}


@dataclass
class _Tally:
    redundant: int = 0
    new: int = 0
    hops: set[int] = field(default_factory=set)  # of the redundant ones
    is_generated: bool = False
    last_age: int | None = None  # of the latest round with a new page, before which nothing counts


def _barren(samples: Iterable[Sample], redundant: set[str], groups_of: Callable[[str], list[str]]) -> dict[str, _Tally]:
    """The groups whose pages are nearly all redundant since their last new one, that round included."""
    tallies = defaultdict[str, _Tally](_Tally)
    for page in sorted(samples, key=lambda each: each.age):
        is_generated = patterns.is_generated(page.url)
        for tally in map(tallies.__getitem__, groups_of(page.url)):
            if tally.last_age is not None and page.age > tally.last_age:
                continue
            tally.is_generated |= is_generated
            if page.url in redundant:
                tally.redundant += 1
                tally.hops.add(page.hops)
            else:
                tally.new += 1
                tally.last_age = page.age
    return {group: tally for group, tally in tallies.items() if tally.redundant >= REDUNDANT_FOR_EACH_NEW * tally.new}


def _chains_of(url: str) -> list[str]:
    return patterns.patterns_of(url) if patterns.is_generated(url) else [patterns.chain_of(url)]


def exhausted_among(samples: Sequence[Sample], least: int) -> tuple[set[str], set[str]]:
    """The patterns with so many redundant pages, or with far more that are alike, and the pages that count as such.

    Folders that repeat themselves at two depths need a quarter as many: unlike a calendar, they have no gaps to bridge.
    """
    far = [page for page in samples if page.hops >= FAR]
    redundant = redundant_among(samples)
    alike = alike_among(samples) if far or len(samples) >= PATIENCE_WITH_ALIKE * least else set()
    cells = _by_wording(samples, readings.readings_among) if redundant or alike else set()
    redundant -= cells
    alike -= cells
    exhausted = {
        pattern
        for pattern, tally in (_barren(samples, redundant, patterns.patterns_of) if redundant else {}).items()
        if (tally.redundant >= least if tally.is_generated else 4 * tally.redundant >= least and len(tally.hops) > 1)
    }
    if alike - redundant:
        tallies = _barren(samples, redundant | alike, patterns.patterns_of)
        worn = {pattern for pattern, tally in tallies.items() if tally.redundant >= PATIENCE_WITH_ALIKE * least}
        exhausted |= worn
        redundant |= {url for url in alike if not worn.isdisjoint(patterns.patterns_of(url))}
    idle = redundant | alike | _by_wording(far, readings.counting_among)
    chains = {chain for chain, tally in _barren(far, idle, _chains_of).items() if tally.redundant >= least}
    redundant |= {page.url for page in far if page.url in idle and not chains.isdisjoint(_chains_of(page.url))}
    return exhausted | chains, redundant


def untried_among(
    links: Mapping[str, Sequence[str]], samples: Sequence[Sample], redundant: set[str], least: int
) -> set[str]:
    """The kinds of page among these links that have not proved redundant, whatever the rest of their pattern has.

    Where a place in the URL takes ever other words, a word is a kind only if many pages link to it.
    """
    kinds_of = cache(patterns.kinds_of)
    sources = Counter(kind for own in links.values() for kind in {kind for link in own for kind in kinds_of(link)})
    met = {kind for page in samples for kind in kinds_of(page.url)} | sources.keys()
    words = Counter(kind.rpartition("=")[0] for kind in met)
    untried = sources.keys() - _barren(samples, redundant, kinds_of).keys()
    return {kind for kind in untried if words[kind.rpartition("=")[0]] <= least or 4 * sources[kind] >= least}


def held_by(source: str, link: str, exhausted: set[str], untried: AbstractSet[str] = frozenset()) -> str | None:
    """The pattern for which a redundant page's link is held back."""
    if untried and not untried.isdisjoint(patterns.kinds_of(link)):
        return None
    own = [] if patterns.is_file_beside(source, link) else patterns.patterns_of(link)
    return next((pattern for pattern in (*own, patterns.chain_of(link)) if pattern in exhausted), None)


def _leading_out(
    links: Mapping[str, Sequence[str]], exhausted: set[str], is_new: Callable[[str], bool]
) -> Iterator[str]:
    """The pages that are the first to link to a new URL of another pattern, which is not exhausted."""
    met = set[str]()
    for url, targets in sorted(links.items()):
        own = patterns.patterns_of(url)
        others = (link for link in targets if link not in met and (not own or patterns.patterns_of(link) != own))
        fresh = [link for link in others if not held_by(url, link, exhausted)]
        met.update(fresh)
        if any(map(is_new, fresh)):
            yield url


class Traps(NamedTuple):
    redundant: list[str]  # pages of the last round
    exhausted: list[str]
    untried: list[str]  # kinds of page, which are fetched even so


def traps_among(
    links: Mapping[str, Sequence[str]], exhausted: set[str], untried: set[str], is_new: Callable[[str], bool]
) -> Traps:
    """`links` are those of the last round's redundant pages. A list that leads to new pages yields those."""
    sizes = Counter(pattern for url in links for pattern in patterns.patterns_of(url))
    while True:
        lists = set(_leading_out(links, exhausted, is_new))
        counts = Counter(pattern for url in lists for pattern in patterns.patterns_of(url))
        yielding = {each for each, count in counts.items() if count * (REDUNDANT_FOR_EACH_NEW + 1) > sizes[each]}
        if not yielding & exhausted:
            return Traps(sorted(links.keys() - lists), sorted(exhausted), sorted(untried))
        exhausted = exhausted - yielding
