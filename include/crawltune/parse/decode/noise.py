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
_AGO = (
    r"\b(?:about )?(?:(?:\d\d?|an?|one) (?:sec|min|hour|day|week|month|year)\w{0,4} ago|\d\d?[smhdwy] ago|just now"
    r"|yesterday|today)\b"
)
_BY = r"(?: (?:on|at|in|am|le|(?:by|with|using) [\w. -]{1,30}? (?:on|at|in)))?:?\s\(?"
# Amid a sentence these words tell of something else: "Invoices are generated at 02:00".
_START = r"(?:^\W*+|(?<=[.!·•(—–-] )|(?<=\()|(?<=[^|] \| )|(?<=\d{4}, ))"
_END = r"(?=$|[.)]|,? ?[·•|—–]|, | by )"
_SUBJECT = r"(?:(?:this |the )?(?:page|document|site|report|content|data|prices)(?: was| were)? )?"
_MADE = (
    rf"{_SUBJECT}(?:automatically )?(?:generated|rendered|served(?! at \d\d?:| \d\d?:)|cached|retrieved|refreshed)"
    rf"|{_SUBJECT}(?:updated|modified|built)|(?:this )?page (?:was )?(?:created|made|loaded|processed)"
    r"|(?:server|current|local|load|render) time|time ?stamp|today is"
    r"|stand|(?:zuletzt )?aktualisiert|erzeugt|généré|mis à jour"
)
_WHEN = rf"(?:{_STAMP}|{_TIME}|\d{{10,19}}(?:\.\d++)?|{_DURATION}|{_AGO})"
_COST = rf"(?:\)?,? (?:in {_DURATION}|(?:with|using) \d++ (?:\w++ )?queries))*"
_NOISE = (
    rf"((?:{_START}(?:{_MADE})|\blast[ -](?:updated?|modified|built|build|checked|edited|generated)){_BY})"
    rf"{_WHEN}{_COST}"
    rf"|(\b(?<!be )(?<!is )(?<!are )(?:generated|rendered|made|built|created|printed|updated){_BY})(?:{_STAMP}){_COST}"
    rf"|({_START}{_SUBJECT}as of )(?={DATE},? (?:at )?\d\d?:){_TIME}(?=$|[.)])"
    rf"|(\b(?:posted|published|asked|answered|edited|seen|wrote|commented|by \w++),? |{_START}|(?<=, ))"
    rf"(?!(?:yesterday|today)(?<!d yesterday)(?<!d today)){_AGO}{_END}"
    r"|(\b(?:(?:request|trace|ray|correlation|visitor)[ _-]?id|(?:csrf|form)[ _-]?token|nonce)(?: is|:| ?=| \|)? #?)"
    r"(?=[\w-]*\d)[\w=+/-]{6,}+"
    r"|(\bsession[ _-]?id:? )[\w-]{16,}+"
    rf"|((?:\bvisitor (?:number|no\.)|{_START}(?:(?:page ?)?views:|visitors:|hits:|viewed)) #?)[\d,]++(?: times)?{_END}"
    rf"|({_START}|(?<=ago, ))[\d,.]++k? views{_END}"
)
_EMPHASIS = re.compile(r"[*\\]|(?<=: )`|`(?=$|[.)])")
_DIGIT = re.compile(r"\d|ago|now|day")
_TARGET = re.compile(r"(?<=\]\()<?[^\s<>]+?(?=>?\)(?![^\s(]*\))|>\))|(?<=<)https?://[^\s>]+|\bhttps?://[^\s<>()\]]+")
_OF_REQUEST = (
    r"(?<=[?&])(?:(?:_?(?:wp)?nonce|_?csrf\w*|_token|authenticity_token|sesskey|(?:visitor|click)_?id|_|cachebust\w*"
    r"|x-(?:amz|goog)-(?:date|expires|signature|credential|security-token))=|(?:request|trace)_?id=[^&#]{16})[^&#]*+&?"
    r"|(?<=/cdn-cgi/l/email-protection#)\w+"
)
_IS_SIGNED = r"[?&](?:sig|signature)=[^&#]{16}"
_OF_SIGNATURE = r"(?<=[?&])(?:sig|signature|expires|policy|s[et])=[^&#]*+&?"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """That takes longer than a small crawl's parsing, and many never need it."""
    return re.compile(pattern, re.IGNORECASE)


def plain_address(address: str) -> str:
    """Without what it says of a visitor, a campaign or a request."""
    if compiled(_IS_SIGNED).search(address):
        address = compiled(_OF_SIGNATURE).sub("", address)
    url, mark, fragment = compiled(_OF_REQUEST).sub("", address).partition("#")
    return without_tracking(without_unclear_ids(without_session_ids(url))).rstrip("?&") + mark + fragment


def is_stamp(text: str) -> bool:
    """Whether it is a time to the second, and nothing else."""
    return bool(compiled(rf"[*(\[]*(?:{_STAMP}|{SECONDS})[*)\].]*").fullmatch(text))


def without_noise(line: str) -> str:
    """For text or Markdown. A date, a number or an id that nothing marks as the page's own stays."""
    if "://" in line:
        line = _TARGET.sub(lambda found: plain_address(found[0]), line)
    if not _DIGIT.search(line):
        return line
    plain = _EMPHASIS.sub("", line)
    if plain.startswith("|") and "id |" not in plain.lower():  # a table holds data, unless a row is the request's id
        return line
    masked = compiled(_NOISE).sub(lambda found: f"{found[found.lastindex or 0]}{MARK}", plain)
    return line if masked == plain else masked
