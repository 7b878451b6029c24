"""Whether one page's answer is a server's notice, although its status is 200 and its host's other pages are well."""

from __future__ import annotations

import re

from crawltune.model.document import Content
from crawltune.policy.fingerprints import NOTICE_WORDS

_MOST_WORDS = 8 * NOTICE_WORDS  # of a web server's default page
_WORD = re.compile(r"\w{3,}")
_TROUBLE = re.compile(
    r"(?:under(?:going)?|for|scheduled|planned) maintenance|maintenance (?:mode|work|in progress)|^maintenance\W*$"
    r"|(?:service|site|website|server|page) (?:is )?(?:currently |temporarily )*(?:unavailable|offline|down|busy)"
    r"|^temporarily unavailable|be (?:right back|back (?:soon|shortly))|try again (?:later|in a)|something went wrong"
    r"|database (?:connection|error)|connect to (?:the )?database|too many (?:connections|requests)"
    r"|internal server error|bad gateway|checking your browser|verify (?:that )?you are (?:a )?human"
    r"|account (?:has been )?suspended|wartungs(?:arbeiten|modus)"
    r"|en maintenance|en mantenimiento|in manutenzione|in onderhoud",
    re.IGNORECASE | re.MULTILINE,
)
_DEFAULT_PAGE = re.compile(
    r"welcome to nginx|apache2? .{0,30}(?:default|test) page|^it works!|iis windows server|default web ?site page"
    r"|web server's default page|domain (?:is|has been) (?:parked|for sale|expired)",
    re.IGNORECASE | re.MULTILINE,
)


def _words(text: str | None) -> set[str]:
    return set(_WORD.findall((text or "").lower()))


def is_notice(old: Content, new: Content) -> bool:
    """It tells of trouble where the old one did not, and has neither the page's heading nor its words."""
    before, now = (f"{each.title or ''}\n{each.main_text}" for each in (old, new))
    size = len(now.split())
    patterns = [_TROUBLE] * (size <= NOTICE_WORDS) + [_DEFAULT_PAGE] * (size <= _MOST_WORDS)
    if not any(each.search(now) and not each.search(before) for each in patterns):
        return False
    said, heading = _words(old.main_text), _words(old.main_text.partition("\n")[0])
    left = _words(new.main_text)
    return not (heading and heading <= left) and 2 * len(said & left) <= len(said)
