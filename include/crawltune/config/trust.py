"""Which settings a crawl stores, and which of those only their user may vouch for."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from crawltune.config.load import Settings
from crawltune.config.table import (
    CONTENT_PREFIX,
    FIELD_PREFIX,
    FUNCTION_SETTINGS,
    HADOOP_PREFIXES,
    RULE_FILES,
    SETTINGS,
)
from crawltune.model.values import Value

_FOR_ONE_RUN = ("db.fetch.outage.believed", "storage.root", "storage.crawl.id")
_OBJECTS = tuple(f"{name}.source" for name in FUNCTION_SETTINGS)  # pickled, with whatever they have captured
_HOLDS_PASSWORD = re.compile(r"://[^/]*:[^/]*@|(?i:password|passwd|secret|token|credential|key)\w*=")
_IN_DATABASE_URL = re.compile(r"://[^/]*:.*@|(?i:pwd|pass)=")  # whose password may hold a slash
_NAMES_SECRET = re.compile(r"(?i)password|secret|token|credential|\.key\b|\.env\b")
_REACHING = (
    "hadoop.",
    "http.proxy.",
    "http.private.",
    "metadata.",
    "index.url",
    "index.proxy",
    "sync.url",
    "sync.connection",
    "airflow.site.",
)
_CHECKSUM = ".checksum"
# What these decide lies in the parsed copies: their fields, and the links that were kept.
_READING = (
    FIELD_PREFIX,
    "parser.",
    "urlfilter.",
    "urlnormalizer.",
    "db.ignore.external.",
    "db.max.outlink",
    "fetcher.assets",
    "fetcher.check.links",
)


def state_folder() -> Path:
    """For what belongs to the user, and not to a crawl's folder."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "crawltune")


def is_secret(name: str, value: Value) -> bool:
    if name.startswith(HADOOP_PREFIXES) and _NAMES_SECRET.search(name):
        return True
    if name == "index.proxy":
        return "@" in str(value)
    if name in ("sync.url", "metadata.url") and _IN_DATABASE_URL.search(str(value)):
        return True
    may_hold_one = not name.startswith((*_READING, CONTENT_PREFIX, *FUNCTION_SETTINGS))
    return (name in SETTINGS and SETTINGS[name].secret) or bool(may_hold_one and _HOLDS_PASSWORD.search(str(value)))


def storable(values: Mapping[str, Value]) -> tuple[dict[str, Value], list[str]]:
    """Those that a crawl keeps, and the names of those that are secret."""
    given = {name: value for name, value in values.items() if name not in _FOR_ONE_RUN + _OBJECTS}
    secrets = sorted(name for name, value in given.items() if is_secret(name, value))
    return {name: value for name, value in given.items() if name not in secrets}, secrets


def reading(values: Mapping[str, Value]) -> dict[str, Value]:
    """Those that decide the fields and links of a parsed page."""
    starts = (*_READING, CONTENT_PREFIX) if values.get("parser.steps") else _READING  # what a step makes is stored
    return {name: value for name, value in values.items() if name.startswith(starts) and name not in _OBJECTS}


def reading_now(settings: Settings) -> dict[str, Value]:
    """With a checksum for each file of the user's code, so that an edit shows."""
    sources = {name: settings.source(name) for name in FUNCTION_SETTINGS if name.startswith(_READING)}
    return reading(settings.given) | {name + _CHECKSUM: crc32(text.encode()) for name, text in sources.items() if text}


def reads_otherwise(old: Mapping[str, Value], new: Mapping[str, Value]) -> bool:
    """Whether stored pages would now give other fields, or more links."""
    names = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    unknown = {name for name in names if name.endswith(_CHECKSUM) and name not in old}
    was, now = (set(str(each.get("urlfilter.exclude", "")).split()) for each in (old, new))
    return bool(names - unknown - {"parser.timeout", *RULE_FILES, *(["urlfilter.exclude"] if was <= now else [])})


def risky(values: Mapping[str, Value]) -> dict[str, Value]:
    """Those that run code, or send the crawl to the user's files or to other servers."""

    def is_risky(name: str, value: Value) -> bool:
        if name.startswith(HADOOP_PREFIXES):
            return not re.fullmatch(r"-?[\w.]+", str(value), re.ASCII)
        is_path = name in SETTINGS and SETTINGS[name].is_path and name not in RULE_FILES
        return is_path or name.startswith((*_REACHING, *FUNCTION_SETTINGS))

    return {name: value for name, value in values.items() if value != "" and is_risky(name, value)}


def _mark(location: str, name: str, value: Value) -> Path:
    """It lies outside the crawl's folder, so that no copy of the folder can bring it along."""
    return state_folder() / "trusted" / hashlib.sha256(repr((location, name, value)).encode()).hexdigest()


def vouch_for(location: str, values: Mapping[str, Value]) -> None:
    with suppress(OSError, RuntimeError):  # a user without a home folder is asked each time
        for mark in (_mark(location, *each) for each in risky(values).items()):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()


def unvouched(location: str, values: Mapping[str, Value]) -> dict[str, Value]:
    return {name: value for name, value in risky(values).items() if not _mark(location, name, value).exists()}
