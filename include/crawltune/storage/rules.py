"""The URL rules of the last run, for readers, which are not given the crawl's settings."""

from __future__ import annotations

import msgspec

from crawltune.storage.files import Files
from crawltune.urls.rules import UrlRules

RULES = "rules.json"


def keep_rules(files: Files, rules: UrlRules) -> None:
    files.publish(RULES, msgspec.json.encode(rules), replace=True)


def kept_rules(files: Files) -> UrlRules | None:
    try:
        return msgspec.json.decode(files.read(RULES), type=UrlRules)
    except (FileNotFoundError, ValueError):
        return None
