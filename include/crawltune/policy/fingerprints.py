"""When the answers to different pages look alike. Answers with equal fingerprints do."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from crawltune.policy.outcomes import MISSING

FAILS, IS_MISSING, REFUSES, FORBIDS = "fails", "is missing", "refuses", "forbids"
ERRORS = (REFUSES, IS_MISSING, FAILS)
REDIRECTS, TITLED = "redirects to ", "is titled "
DIVERTS = f"{REDIRECTS}*"  # each page to another address, with nothing of its own there
_GATE = re.compile(
    r"\b(?:log[-_]?[io]n|sign[-_]?[io]n|sso|oauth2?|auth(?:orize|enticate)?|maintenance|unavailable|captcha)\b",
    re.IGNORECASE,
)
_WAY_BACK = re.compile(r"(?i)(?:^|&)(?:from|next|return|redirect|continue|back|dest|goto|came)\w*=(?:/|https?:)")
_OWN_TO_REQUEST = re.compile(r"=(?:/|https?:|[^&]{16}|\d{10})")  # an address, a token or the time
_NAMES_PAGE = re.compile(r"(?i)(?:^|&)(?:page|path|p|q|id|title|route)=")
_TITLE = re.compile(rb"<title[^<>]*+>([^<]*+)", re.IGNORECASE)
_MARKUP = re.compile(rb"<(script|style)\b(?:.*?</\1|.*)|<!--(?:.*?-->|.*)|<[^<>]*+>", re.IGNORECASE | re.DOTALL)
_WORD = re.compile(rb"[\w\x80-\xff]+")
_NUMBERED = re.compile(rb"\d")

_OF_NOTICES = frozenset(
    b"maintenance unavailable temporarily offline outage downtime shortly suspended captcha nginx apache wartung "
    b"wartungsarbeiten mantenimiento manutenzione onderhoud indisponible".split()
)
NOTICE_BYTES = 1 << 20  # a longer body is no notice
NOTICE_WORDS = 60  # the most that a notice adds to its site's layout
_KEPT_WORDS = 2000

Words = frozenset[bytes]


def status_fingerprint(http_status: int) -> str:
    return IS_MISSING if http_status in MISSING else REFUSES


def redirect_fingerprint(url: str, target: str, http_status: int) -> str:
    """`/login?next=/a` is like `/login?next=/b`, but a site that moves to `/view?id=1` and `/view?id=2` is not."""
    place, _, query = target.partition("#")[0].partition("?")
    is_permanent = http_status in (301, 308)
    path = url[url.index("/", 8) :].partition("?")[0]
    is_moved = is_permanent and path != "/" and place.endswith(path)
    if (gate := _GATE.search(place)) and not _GATE.search(url) and not is_moved:
        return REDIRECTS + place[: max(gate.end(), place.find("/", 8))][:300]
    plain = unquote(query)
    # What another host shows is not looked at, so there any query may be the request's own.
    may_be_own = _OWN_TO_REQUEST.search(plain) or place.split("/")[2:3] != url.split("/")[2:3]
    is_own = _WAY_BACK.search(plain) or (may_be_own and not (is_permanent or _NAMES_PAGE.search(plain)))
    return REDIRECTS + (f"{place}?{query}" if query and not is_own else place)[:300]


def common_fingerprint(of_redirects: Collection[str]) -> str:
    """It stands for all redirects to their script, or else into their folder."""
    start, last = min(of_redirects), max(of_redirects)
    while not last.startswith(start):
        start = start[:-1]
    return f"{start[: start.find('?') + 1 or start.rfind('/') + 1] or REDIRECTS}*"


def is_covered(fingerprint: str | None, by: str | None) -> bool:
    return fingerprint == by or bool(fingerprint and by and by.endswith("*") and fingerprint.startswith(by[:-1]))


def title_fingerprint(body: bytes) -> str:
    title = _TITLE.search(body, 0, 65_536)
    return f"{TITLED}{zlib.crc32(title[1].strip() if title else b''):x}"


def is_suspicious(last_fingerprints: Sequence[str | None]) -> bool:
    """Whether a host's last answers may be the start of an outage. Failures have their retries."""
    fingerprint = last_fingerprints[-1]
    return (
        fingerprint is not None
        and fingerprint != FAILS
        and (not fingerprint.startswith(TITLED) or last_fingerprints.count(fingerprint) > 1)
    )


def words_of(body: bytes) -> Words:
    return frozenset(_WORD.findall(_MARKUP.sub(b" ", body)))


class WordChange(NamedTuple):
    """A stored page that has lost some of its words."""

    url: str
    old: Words
    new: Words

    @property
    def lost_share(self) -> float:
        return len(self.old - self.new) / max(1, len(self.old))

    @property
    def news(self) -> Words:
        """Without its own address, which a notice may quote."""
        return self.new - frozenset(_WORD.findall(self.url.encode()))


def _overlap(one: Words, other: Words) -> float:
    one, other = _plain(one), _plain(other)
    return len(one & other) / len(one | other) if one or other else 1.0


def have_collapsed(one: WordChange, other: WordChange) -> bool:
    """Whether two pages that differed now say the same, apart from a request's id or the time."""
    if not (differed := len(one.old ^ other.old)):
        return False
    echoes = (one.new - one.news) | (other.new - other.news)
    if one.new == other.new or 5 * len((one.new ^ other.new) - echoes) < differed - len((one.old ^ other.old) & echoes):
        return True
    are_new = all(_overlap(each.old, each.new) < 0.3 for each in (one, other))
    return are_new and _overlap(one.news, other.news) >= 0.7 and len(one.new ^ other.new) <= 12


def looks_like_notice(page: WordChange) -> bool:
    """By itself: a few new words stand in for nearly all it said, or words such as "maintenance" for much of it."""
    gained = page.news - page.old
    has_shrunk = page.lost_share > 0.7 and 3 * len(page.new) <= len(page.old) and 2 * len(gained) >= len(page.news)
    says_so = (
        page.lost_share >= 0.3 and len(gained) <= NOTICE_WORDS and not _OF_NOTICES.isdisjoint(map(bytes.lower, gained))
    )
    return has_shrunk or says_so


def notice_of(*pages: WordChange) -> str:
    """The words that they all show, as a host's row holds them. It is never empty, although a notice may be."""
    return " " + b" ".join(sorted(_plain(frozenset.intersection(*(page.news for page in pages))))[:_KEPT_WORDS]).decode(
        "latin-1"
    )


def _plain(words: Words) -> Words:
    return frozenset(word for word in words if not _NUMBERED.search(word))


def shows_notice(page: WordChange, notice: str) -> bool:
    """Whether it has those words, and next to none of its own. `old` is empty for a page without a copy."""
    shown = frozenset(notice.encode("latin-1").split())
    own, before = (len(_plain(words - shown)) for words in (page.news, page.old))
    has_lost_own = (2 * own < before and own <= max(2, before // 5)) if page.old else own <= 2
    return has_lost_own and 5 * len(shown - page.new) <= len(shown)


def stands_in(page: WordChange, notice: str | None) -> bool:
    """For a host in an outage: whether a 200 is part of that, and no content of the page's own."""
    return bool(notice and shows_notice(page, notice)) or looks_like_notice(page)
