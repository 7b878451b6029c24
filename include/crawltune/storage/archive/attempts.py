"""The WARC records of one attempt. They lie together, and are kept or dropped together."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, NamedTuple

from msgspec import convert, to_builtins

from crawltune.model.fetching import Attempt, Outcome
from crawltune.storage.archive import warc

_FIELD = "Crawltune-Fetch"
_HTTP = "application/http; msgtype=response"
_NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"


class Loaded(NamedTuple):
    """A response that a page's script got."""

    url: str
    head: bytes
    body: bytes


class Payload(NamedTuple):
    """What an attempt brought."""

    head: bytes = b""
    body: bytes = b""
    original: warc.Header | None = None  # that a 304 confirms
    rendered: bytes | None = None
    data: Sequence[Loaded] = ()


def _revisit(when: float, fields: dict[str, str], original: warc.Header) -> bytes:
    """Its block is empty: a replay would take a head there for the page's, and answer with 304."""
    reference = {
        "WARC-Profile": _NOT_MODIFIED,
        "WARC-Refers-To": original.field("WARC-Record-ID"),
        "WARC-Refers-To-Target-URI": original.field("WARC-Target-URI"),
        "WARC-Refers-To-Date": original.field("WARC-Date"),
        "WARC-Payload-Digest": original.digest,
    }
    return warc.record("revisit", _HTTP, when, fields | reference, b"")


def _rendering(attempt: Attempt, fields: dict[str, str], payload: Payload) -> list[bytes]:
    fields |= {"WARC-Record-ID": warc.new_id(), warc.RENDERED: warc.new_id()}
    own = {
        "WARC-Record-ID": fields[warc.RENDERED],
        "WARC-Target-URI": attempt.url,
        "WARC-Refers-To": fields["WARC-Record-ID"],
    }
    members = [
        warc.record("response", _HTTP, attempt.time, fields, payload.head, payload.body),
        warc.record("conversion", warc.RENDERED_TYPE, attempt.time, own, payload.rendered or b""),
    ]
    for url, head, body in payload.data:
        beside = {"WARC-Target-URI": url, "WARC-Concurrent-To": fields["WARC-Record-ID"]}
        members.append(warc.record("response", _HTTP, attempt.time, beside, head, body))
    return members


def records_of(attempt: Attempt, payload: Payload) -> bytes:
    """The first has the outcome in a WARC field, so a file alone says what was fetched."""
    if payload.rendered is not None:
        attempt.more_records = 1 + len(payload.data)
    if payload.original:
        attempt.copy_time = payload.original.time
    note = to_builtins(attempt)
    fields = {"WARC-Target-URI": note.pop("url"), _FIELD: json.dumps(note, separators=(",", ":"))}
    if payload.original:
        return _revisit(attempt.time, fields, payload.original)
    if not payload.head or attempt.outcome == Outcome.NOTMODIFIED:
        block = f"outcome: {attempt.outcome}\r\n".encode()
        return warc.record("metadata", "application/warc-fields", attempt.time, fields, block)
    if attempt.truncated:
        fields["WARC-Truncated"] = "length"
    if payload.rendered is not None:
        return b"".join(_rendering(attempt, fields, payload))
    return warc.record("response", _HTTP, attempt.time, fields, payload.head, payload.body)


def missed_by(copy: warc.Capture) -> list[str]:
    """What a rendered page did without."""
    missed: list[str] = json.loads(copy.field(_FIELD) or "{}").get("missed", [])
    return missed


def attempts_in(file: IO[bytes], *, whole: bool) -> Iterator[tuple[Attempt, list[tuple[bytes, bytes]]]]:
    """From where the file stands, up to the first that is torn. Each has its records, as stored and inflated."""
    offset = file.tell()
    members = warc.members_in(file, whole=whole)
    for first in members:
        header, own = warc.Header.of(first[1]), [first]
        if not (note := header.field(_FIELD)):
            offset += len(first[0])
            continue
        attempt = convert(json.loads(note) | {"url": header.field("WARC-Target-URI")}, Attempt)
        own += islice(members, attempt.more_records)
        if len(own) <= attempt.more_records:
            return
        attempt.warc_offset = offset
        attempt.warc_length = sum(len(stored) for stored, _ in own)
        offset += attempt.warc_length
        yield attempt, own


def intact_attempts(file: IO[bytes]) -> Iterator[tuple[Attempt, bytes]]:
    """Each with its records as stored, up to the first that is torn."""
    return ((attempt, b"".join(stored for stored, _ in own)) for attempt, own in attempts_in(file, whole=False))
