"""Time stamps, counters and tokens: the parts of a text that differ each time a page is made."""

from __future__ import annotations

import re
from functools import cache

MARK = "§"

_MONTH = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+\.?"
_DAY = r"(?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}+,? )?"
_DATE = (
    rf"{_DAY}(?:\b\d{{4}}[-/.]\d\d?[-/.]\d\d?|\b\d\d?[-/.]\d\d?[-/.]\d{{4}}"
    rf"|\b\d\d?\w{{0,2}}\.? {_MONTH},? \d{{4}}|{_MONTH} \d\d?\w{{0,2}},? \d{{4}})"
)
_ZONE = r"(?:[.,]\d++)?(?: ?[ap]\.?m\b\.?)?(?: ?(?:z\b|[-+]\d\d:?\d\d|(?-i:[A-Z]{1,3}T|UTC)\b))?"
_SECONDS = rf"\d\d?:\d\d:\d\d{_ZONE}"
_ANYWHERE = (
    rf"{_DATE}(?:t|,? (?:at |um |à )?){_SECONDS}|{_DAY}{_MONTH} \d\d? {_SECONDS} \d{{4}}"
    rf"|^{_SECONDS}$|\b(?:\d\d?|an?|one) (?:sec|min|hour|day|week|month|year)\w{{0,4}} ago\b"
    r"|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?=[a-f]*+\d)(?=\d*+[a-f])[\da-f]{16,39}+\b"
)
# What follows such a label tells of the page's making or its visitors.
_LABELLED = (
    r"(\b(?:generated|rendered|served(?! at \d\d?:)|built|page (?:created|loaded|processed)|cached|retrieved|refreshed"
    rf"|updated|modified|last (?:update|checked|edited)|as of(?= {_DATE},? (?:at )?\d\d?:)"
    r"|(?:server|current|local|load|render) time|time ?stamp|today is|stand|aktualisiert|mis à jour)"
    r"(?: (?:on|at|in|am|le|by [\w.-]{1,30} (?:on|at|in)))?:?\s\(?)"
    rf"(?:{_DATE}|\d\d?:\d\d(?::\d\d)?{_ZONE}|\d{{10,19}}(?:\.\d++)?|[\d.,]++ ?(?:ms|s|secs?|(?:milli)?seconds)\b)"
    rf"(?:(?:t|,? \(?(?:at )?)\d\d?:\d\d(?::\d\d)?{_ZONE})?"
    r"|(\b(?:(?:request|trace|ray|session|build|correlation)[ -]?id|(?:csrf|form)[ _-]?token|token|nonce):? )"
    r"(?=[\w-]*\d)[\w=+/-]{6,}+"
    r"|(\b(?:visitor (?:number|no\.)|(?:page ?)?views:|visitors:|hits:) #?)[\d,.]++"
    r"|\b[\d,.]++k?( (?:(?:page ?)?views|queries)\b)"
)
# In a table's row, or after one of these words, a time is what the page is about.
_APPOINTED = re.compile(r"\t|\b(?:deadline|due|until|starts?|ends?|opens|closes|expires|begins)\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d|ago")


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """That takes longer than a small crawl's parsing, and many never need it."""
    return re.compile(pattern, re.IGNORECASE)


def without_volatile(text: str) -> str:
    """A date, a time or a number that nothing marks as a stamp stays: it may be an event's, or a price."""
    if not _DIGIT.search(text):
        return text
    text = _compiled(_LABELLED).sub(lambda found: f"{found[found.lastindex or 0]}{MARK}", text)
    is_appointed = _APPOINTED.search(text)
    return _compiled(_ANYWHERE).sub(lambda found: found[0] if is_appointed and ":" in found[0] else MARK, text)
