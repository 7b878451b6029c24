"""A notice in words. Whatever was crawled stays text, in a chat as in a mail."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

from crawltune.deliver.notices.notice import Notice
from crawltune.model.values import Json
from crawltune.support.words import counted, printable

SHOWN = 10  # changes
_SHOWN_EDITS = 2  # of a diff
_VALUE = 120  # characters
# Chats take these for mentions, links and tags. Look-alikes keep the text readable.
_HARMLESS = str.maketrans({"@": "＠", "<": "‹", ">": "›", "[": "⟦", "]": "⟧", "`": "'"})
_IN_URL = str.maketrans({each: f"%{ord(each):02X}" for each in "@<>[]`"})


def _text(crawled: str, longest: int = _VALUE) -> str:
    line = printable(" ".join(crawled.split()))
    return (line if len(line) <= longest else f"{line[:longest]}…").translate(_HARMLESS)


def _spelled(value: object) -> str:
    return "none" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _both(old: str, new: str) -> tuple[str, str]:
    """Each from just before where they part."""
    alike = sum(1 for _ in takewhile(bool, map(eq, old, new)))
    start = old.rfind(" ", 0, alike - _VALUE // 4) + 1 or alike - _VALUE // 4 if alike > _VALUE // 2 else 0
    return _text("…" * bool(start) + old[start:]), _text("…" * bool(start) + new[start:])


def _change(change: Json) -> str:
    lines = [f"{change['change']}: {_text(change['url'].translate(_IN_URL), 500)}"]
    for name, sides in list(change["fields"].items())[:SHOWN]:
        old, new = _both(_spelled(sides["old"]), _spelled(sides["new"]))
        lines.append(f"  {_text(name)}: { {'new': new, 'gone': old}.get(change['change'], f'{old} → {new}') }")
    hunks = [] if change["fields"] else change["diff"].split("\n@@")[:_SHOWN_EDITS]
    for hunk in hunks:
        sides = (next((line[1:] for line in hunk.split("\n") if line.startswith(mark)), "") for mark in "-+")
        lines += [f"  {label}: {text}" for label, text in zip(("was", "now"), _both(*sides), strict=True) if text]
    return "\n".join(lines)


def title(notice: Notice) -> str:
    parts = ["failed"] * bool(notice.failures)
    parts += [f"{counted(len(notice.outages), 'host')} in an outage"] * bool(notice.outages)
    parts += [f"{count:,} {kind}" for kind, count in notice.counts.items() if count]
    return f"crawltune {_text(notice.crawl)}: {', '.join(parts)}"


def _parts(notice: Notice) -> Iterator[str]:
    for each in notice.failures:
        yield f"{f'Run {each.run}' if each.run else 'A run'} failed at {each.time}: {_text(each.reason, 500)}"
    for each in notice.outages[:SHOWN]:
        host = _text(each.host or "")
        yield f"{host} has been in an outage since {each.since}: {_text(each.reason)}. Its pages are kept."
    if notice.changes:
        runs = f"Run{'s' * (len(notice.runs) > 1)} {', '.join(map(str, notice.runs[-SHOWN:]))}"
        yield f"{runs}: {', '.join(f'{count:,} {kind}' for kind, count in notice.counts.items())}."


def body(notice: Notice, longest: int) -> str:
    """With as many changes as the service has room for."""
    start, changes = list(_parts(notice)), list(map(_change, notice.changes[:SHOWN]))
    while True:
        left = sum(notice.counts.values()) - len(changes)
        text = "\n".join([*start, *changes, *[f"And {left:,} more. `crawltune changes` lists all."] * bool(left)])
        if len(text) <= longest or not changes:
            return text[:longest]
        changes.pop()
