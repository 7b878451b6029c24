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


def shown(line: str) -> str:
    """A line as it may be printed: short, without a password or control characters."""
    text = _CREDENTIALS.sub("...@", line.strip()[:1000])[:120]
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
    if _CREDENTIALS.search(url.partition("?")[0]):
        raise RejectedError("it holds a user name or password, which would be stored with the crawl")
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
