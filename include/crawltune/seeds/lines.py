"""A line of a seed list: a URL, then optional `key=value` fields after tabs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from crawltune.model.values import CENTURY
from crawltune.urls.normalize import RejectedError
from crawltune.urls.rules import UrlRules

MAX_SCORE = 1e6
NUMBER_KEYS = {key.lower(): key for key in ("nutch.score", "nutch.fetchInterval", "nutch.fetchInterval.fixed")}
_BARE_HOST = re.compile(r"(?:localhost|\[[0-9A-Fa-f:]+\]|[^\W_][\w-]*(?:\.[\w-]+)+)(?::\d+)?(?:[/?#]|$)")
_CREDENTIALS = re.compile(r"(?<=://)[^/?#\s]*@|^(?!mailto:)[^/?#\s:]+:[^/?#\s]*@")
_HOLDS_PASSWORD = "it holds a user name or password: put those in http.auth.file, and write any other @ as %40"
# A password with / ? or # in it ends the authority early, so that its start stands where a port would.
_NO_PORT = re.compile(r"[^\s/?#:@\[]++:(?!\d+(?:[/?#\s,;|>\"'”]|$))")
_LIKE_PORT = re.compile(
    r"""[^\s/?#:@\[]++:\d++ \#(?![!/])[^\s@]*+@
    | (?!localhost:)[^\s/?#:@\[.]++:\d++ (?: \?[^\s=@]*+@ | /[^\s=@/]++@ | /[^\s=@]++(?<!/)@[\w.-]++:\d )""",
    re.VERBOSE,
)
_AUTHORITY = re.compile(r"://|^[\s\"'<“\u200b]*+(?!(?:mailto|https?):)(?=[^\s/?#:]++:(?!//))")
# Tabs separate fields. So do spaces, where a `key=` follows them.
_SEPARATOR = re.compile(r"(?<!\s)(?:\s*\t\s*|\s++(?=[\w.-]++ ?=))")


class SeedLine(NamedTuple):
    text: str
    cells: dict[str, str] | None = None  # from a table's other columns
    fault: str = ""


@dataclass(frozen=True)
class Seed:
    url: str
    score: float | None
    interval: int | None
    metadata: dict[str, str]
    is_fixed: bool = False  # the adaptive schedule leaves its interval alone


def is_bare_host(text: str) -> bool:
    return _BARE_HOST.match(text) is not None


def is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def without_password(line: str) -> str | None:
    """None if it seems to have none. Nothing tells where one ends, so all goes up to the last @."""
    if not (found := _AUTHORITY.search(line)):
        return None
    start = found.end()
    if "@" not in line:  # a table's separator may have cut it
        is_truncated = found[0] == "://" and (user := _NO_PORT.match(line, start)) and line[user.end() :][:1] not in "/"
        return f"{line[:start]}..." if is_truncated else None
    if not (_NO_PORT.match(line, start) or _LIKE_PORT.match(line, start)):
        if not (plain := _CREDENTIALS.search(_SEPARATOR.split(line.strip())[0].partition("?")[0])):
            return None
        start = line.index(plain[0])
    return f"{line[:start]}...{line[max(start, line.rindex('@')) :]}"


def made_safe(line: SeedLine) -> SeedLine:
    """A line is stored for a while before it is parsed, so a password must go first."""
    if (text := without_password(line.text)) is None:
        return line
    return SeedLine(text, None, _HOLDS_PASSWORD if "@" in text else line.fault or "not a valid URL")


def shown(line: str) -> str:
    """A line as it may be printed: short, without a password or control characters."""
    line = line.strip()
    text = _CREDENTIALS.sub("...@", (without_password(line) or line)[:1000])[:120]
    return "".join(character if character.isprintable() else " " for character in text)


def _number(fields: dict[str, str], key: str, high: float) -> float | None:
    if key not in fields:
        return None
    text = fields.pop(key)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise RejectedError(f"{key} is {text}, which may be a decimal or a thousand: write it without the comma")
    try:
        if 0 <= (number := float(text.replace(",", "."))) <= high:
            return number
    except ValueError:
        pass
    raise RejectedError(f"{key} must be a number from 0 to {high:.0f}, not {text!r}")


def parse_seed(line: str, rules: UrlRules, cells: dict[str, str] | None = None, fault: str = "") -> Seed:
    """Raises RejectedError with the reason."""
    if fault:
        raise RejectedError(fault)
    if len(line) > 65_536:
        raise RejectedError("the line is longer than 65,536 characters")
    url, *parts = _SEPARATOR.split(re.sub(r"\s#.*", "", line).strip())
    url = url.strip("\u200b")
    url = url[1:-1] if url[:1] + url[-1:] in ('""', "''", "<>", "“”") else url
    if "@" in line and without_password(line):
        raise RejectedError(_HOLDS_PASSWORD)
    if re.search(r"[\s,;]https?://", url.partition("?")[0]) or any(re.match(r"https?://", part) for part in parts):
        raise RejectedError("a line holds one URL, at its start")
    fields = {key.strip(): value.strip() for key, found, value in (part.partition("=") for part in parts) if found}
    fields |= cells or {}
    score = _number(fields, "nutch.score", MAX_SCORE)
    interval = _number(fields, "nutch.fetchInterval", CENTURY)
    fixed = _number(fields, "nutch.fetchInterval.fixed", CENTURY)
    interval = interval if fixed is None else fixed
    spelled = url
    url = rules.admit(f"http://{url}" if is_bare_host(url) else url, is_seed=True)
    if " " in spelled:
        raise RejectedError("it holds a space: write %20 in a URL, and put a tab before anything else")
    return Seed(url, score, None if interval is None else int(interval), fields, fixed is not None)
