"""What a page says of its own making: when that was, and for which request or visitor. All else is content."""

from __future__ import annotations

import re
from functools import cache

from crawltune.urls.queries import without_session_ids, without_tracking, without_unclear_ids

MARK = "§"

MONTH = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+\.?"
DAY = r"(?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}+,? )?"
DATE = (
    rf"{DAY}(?:\b\d{{4}}[-/.]\d\d?[-/.]\d\d?|\b\d\d?[-/.]\d\d?[-/.]\d{{4}}"
    rf"|\b\d\d?\w{{0,2}}\.? {MONTH},? \d{{4}}|{MONTH} \d\d?\w{{0,2}},? \d{{4}})"
)
ZONE = r"(?:[.,]\d++)?(?: ?[ap]\.?m\b\.?)?(?: ?(?:z\b|[-+]\d\d:?\d\d|(?-i:[A-Z]{1,3}T|UTC)\b))?"
SECONDS = rf"\d\d?:\d\d:\d\d{ZONE}"
_STAMP = rf"{DATE}(?:t|,? (?:at |um |à )?){SECONDS}|{DAY}{MONTH} \d\d? {SECONDS} \d{{4}}"
_TIME = rf"(?:{DATE}|\d\d?:\d\d(?::\d\d)?{ZONE})(?:(?:t|,? \(?(?:at |um |à )?)\d\d?:\d\d(?::\d\d)?{ZONE})?"
_DURATION = r"[\d.,]++ ?(?:ms|s|secs?|(?:milli)?seconds)\b"
_AGO = r"\b(?:(?:\d\d?|an?|one) (?:sec|min|hour|day|week|month|year)\w{0,4} ago|just now)\b"
_BY = r"(?: (?:on|at|in|am|le|(?:by|with|using) [\w. -]{1,30}? (?:on|at|in)))?:?\s\(?"
_MADE = (
    r"generated|rendered|served(?! at \d\d?:)|page (?:created|made|built|loaded|processed)|cached|retrieved|refreshed"
    rf"|(?:last[ -]|^\W*+(?:page )?)(?:updated?|modified|built|build|checked|edited)|as of(?= {DATE},? (?:at )?\d\d?:)"
    r"|(?:server|current|local|load|render) time|time ?stamp|today is|^stand|aktualisiert|erzeugt|généré|mis à jour"
)
_NOISE = (
    rf"(\b(?:{_MADE}){_BY})(?:{_STAMP}|{_TIME}|\d{{10,19}}(?:\.\d++)?|{_DURATION}|{_AGO})"
    rf"(?:\)?,? (?:in {_DURATION}|(?:with|using) \d++ (?:\w++ )?queries))*"
    rf"|(\b(?:made|built|created|printed|updated|modified){_BY})(?:{_STAMP})"
    r"|(\b(?:(?:request|trace|ray|correlation|visitor)[ _-]?id|(?:csrf|form)[ _-]?token|nonce)(?: is|:| ?=)? #?)"
    r"(?=[\w-]*\d)[\w=+/-]{6,}+"
    r"|(\bsession[ _-]?id:? )[\w-]{16,}+"
    r"|(\b(?:visitor (?:number|no\.)|^(?:page ?)?views:|^visitors:|^hits:) #?)[\d,.]++$"
    r"|(^|[,·•] )[\d,.]++k? views(?=$|[,.]? ?[·•]|[,.])"
)
_BYLINE = 80  # characters. In a longer line, "30 days ago" may be a rule's
_EMPHASIS = re.compile(r"[*`\\]")
_DIGIT = re.compile(r"\d|ago|now")
_TARGET = re.compile(r"(?<=\]\()<?[^\s<>]+?(?=>?\)(?![^\s(]*\))|>\))|(?<=<)https?://[^\s>]+|\bhttps?://[^\s<>()\]]+")
_OF_REQUEST = (
    r"(?<=[?&])(?:_?(?:wp)?nonce|_?csrf\w*|_token|authenticity_token|sesskey|(?:request|trace|visitor|click)_?id"
    r"|_|cachebust\w*|x-(?:amz|goog)-(?:date|expires|signature|credential|security-token))=[^&#]*+&?"
    r"|(?<=/cdn-cgi/l/email-protection#)\w+"
)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """That takes longer than a small crawl's parsing, and many never need it."""
    return re.compile(pattern, re.IGNORECASE)


def _plain_target(found: re.Match[str]) -> str:
    url, mark, fragment = compiled(_OF_REQUEST).sub("", found[0]).partition("#")
    return without_tracking(without_unclear_ids(without_session_ids(url))).rstrip("?&") + mark + fragment


def is_stamp(text: str) -> bool:
    """Whether it is a time to the second, and nothing else."""
    return bool(compiled(rf"[*(\[]*(?:{_STAMP}|{SECONDS})[*)\].]*").fullmatch(text))


def without_noise(line: str) -> str:
    """For text or Markdown. A date, a number or an id that nothing marks as the page's own stays."""
    if "://" in line:
        line = _TARGET.sub(_plain_target, line)
    if not _DIGIT.search(line):
        return line
    plain = _EMPHASIS.sub("", line)
    masked = compiled(_NOISE).sub(lambda found: f"{found[found.lastindex or 0]}{MARK}", plain)
    if "ago" in masked and len(_TARGET.sub("", masked)) <= _BYLINE:
        masked = compiled(_AGO).sub(MARK, masked)
    return line if masked == plain else masked
