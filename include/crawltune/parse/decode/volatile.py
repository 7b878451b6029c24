"""Whatever in a text may be a time stamp, a counter or a token. A trap's pages differ in nothing else."""

from __future__ import annotations

import re

from crawltune.parse.decode.noise import DATE, DAY, MARK, MONTH, SECONDS, ZONE, compiled

_ANYWHERE = (
    rf"{DATE}(?:t|,? (?:at |um |à )?){SECONDS}|{DAY}{MONTH} \d\d? {SECONDS} \d{{4}}"
    rf"|^{SECONDS}$|\b(?:\d\d?|an?|one) (?:sec|min|hour|day|week|month|year)\w{{0,4}} ago\b"
    r"|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b(?=[a-f]*+\d)(?=\d*+[a-f])[\da-f]{16,39}+\b"
)
# What follows such a label tells of the page's making or its visitors.
_LABELLED = (
    r"(\b(?:generated|rendered|served(?! at \d\d?:)|built|page (?:created|loaded|processed)|cached|retrieved|refreshed"
    rf"|updated|modified|last (?:update|checked|edited)|as of(?= {DATE},? (?:at )?\d\d?:)"
    r"|(?:server|current|local|load|render) time|time ?stamp|today is|stand|aktualisiert|mis à jour)"
    r"(?: (?:on|at|in|am|le|by [\w.-]{1,30} (?:on|at|in)))?:?\s\(?)"
    rf"(?:{DATE}|\d\d?:\d\d(?::\d\d)?{ZONE}|\d{{10,19}}(?:\.\d++)?|[\d.,]++ ?(?:ms|s|secs?|(?:milli)?seconds)\b)"
    rf"(?:(?:t|,? \(?(?:at )?)\d\d?:\d\d(?::\d\d)?{ZONE})?"
    r"|(\b(?:(?:request|trace|ray|session|build|correlation)[ -]?id|(?:csrf|form)[ _-]?token|token|nonce):? )"
    r"(?=[\w-]*\d)[\w=+/-]{6,}+"
    r"|(\b(?:visitor (?:number|no\.)|(?:page ?)?views:|visitors:|hits:) #?)[\d,.]++"
    r"|\b[\d,.]++k?( (?:(?:page ?)?views|queries)\b)"
)
# In a table's row, or after one of these words, a time is what the page is about.
_APPOINTED = re.compile(r"\t|\b(?:deadline|due|until|starts?|ends?|opens|closes|expires|begins)\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d|ago")


def without_volatile(text: str) -> str:
    """A date, a time or a number that nothing marks as a stamp stays: it may be an event's, or a price."""
    if not _DIGIT.search(text):
        return text
    text = compiled(_LABELLED).sub(lambda found: f"{found[found.lastindex or 0]}{MARK}", text)
    is_appointed = _APPOINTED.search(text)
    return compiled(_ANYWHERE).sub(lambda found: found[0] if is_appointed and ":" in found[0] else MARK, text)
