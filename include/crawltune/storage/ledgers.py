"""Ledgers: files that list closed rounds in the manifest's place, so that a commit need not write them all again."""

from __future__ import annotations

import gzip
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

import msgspec

from crawltune.model.files import ParsedFile, WarcFile
from crawltune.storage import parquet
from crawltune.storage.files import Files
from crawltune.storage.folder import Writer
from crawltune.storage.manifest import LEDGERS, Ledger, Manifest, Segment, Stage, segment_folder
from crawltune.storage.schemas import PARSED

KEPT_ROUNDS = 30  # the newest stay in the manifest, where the report and updatedb look for them
LEAST_ROUNDS = 16  # of a new ledger


def read_ledger(files: Files, ledger: Ledger) -> list[Segment]:
    try:
        return msgspec.json.decode(gzip.decompress(files.read(ledger.path)), type=list[Segment])
    except FileNotFoundError:
        raise parquet.DamageError(files, ledger.path, "it is missing") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise parquet.DamageError(files, ledger.path, str(error)) from None


def all_segments(files: Files, manifest: Manifest) -> list[Segment]:
    return [*(segment for each in manifest.ledgers for segment in read_ledger(files, each)), *manifest.segments]


def _write(files: Files, segments: list[Segment]) -> Ledger:
    first, last = segments[0], segments[-1]
    path = f"{LEDGERS}/{first.round:06d}-{last.round:06d}-{uuid.uuid4().hex[:8]}.json.gz"
    files.publish(path, gzip.compress(msgspec.json.encode(segments), compresslevel=6))
    return Ledger(path, first.round, last.round, len(segments), last.run, sum(each.warc_bytes for each in segments))


def close_rounds(writer: Writer) -> None:
    """Moves the rounds that earlier runs are done with to a ledger, once there are enough of them."""
    manifest = writer.manifest
    if manifest.format == 1 or not (run := manifest.run):
        return
    older = manifest.segments[:-KEPT_ROUNDS]
    closed = list(takewhile(lambda each: each.is_closed and each.run < run.number, older))
    if (count := len(closed)) < LEAST_ROUNDS:
        return
    ledgers = list(manifest.ledgers)
    with suppress(parquet.DamageError):  # a crawl can go on without its history
        # Each ledger stays more than twice as long as the next, so their number grows only with the logarithm.
        while ledgers and ledgers[-1].rounds <= 2 * len(closed):
            closed = read_ledger(writer.files, ledgers[-1]) + closed
            ledgers.pop()
    ledgers.append(_write(writer.files, closed))
    with writer.commit() as draft:
        draft.ledgers = ledgers
        del draft.segments[:count]
    writer.sweep(LEDGERS, (each.path for each in ledgers))


def _parsed_files(files: Files, paths: list[str], sizes: dict[str, int]) -> Iterator[ParsedFile]:
    for path in paths:
        with suppress(parquet.DamageError):
            yield ParsedFile(path, sum(map(len, parquet.read(files, path, PARSED, ["url"]))), sizes[path], 0)


def _from_folders(files: Files, ledger: Ledger, superseded: set[str]) -> Iterator[Segment]:
    """The responses and text of a lost ledger's rounds. Their lists and counts of outcomes are gone."""
    for number in range(ledger.first, ledger.last + 1):
        folders = (f"{segment_folder(number)}/{kind}" for kind in ("warc", "parsed"))
        sizes = {f"{folder}/{entry.name}": entry.size for folder in folders for entry in files.list(folder)}
        paths = sorted(sizes.keys() - superseded)
        archives = (path for path in paths if path.endswith(".warc.gz"))
        fetched = [WarcFile(path, f"{path.removesuffix('.warc.gz')}.parquet", sizes[path]) for path in archives]
        parsed = list(_parsed_files(files, [path for path in paths if "/parsed/" in path], sizes))
        if fetched or parsed:
            urls = sum(file.rows for file in parsed)
            yield Segment(number, ledger.last_run, Stage.INVERTED, urls, [], fetched, parsed=parsed)


def reopen_rounds(writer: Writer, *, mend: bool = False) -> list[Ledger]:
    """Brings every round back into the manifest, where it can be changed. Returns the damaged ledgers, with `mend`."""
    segments: list[Segment] = []
    damaged = []
    for ledger in writer.manifest.ledgers:
        try:
            segments += read_ledger(writer.files, ledger)
        except parquet.DamageError:
            if not mend:
                raise
            damaged.append(ledger)
            segments += _from_folders(writer.files, ledger, set(writer.manifest.retired))
    if writer.manifest.ledgers:
        with writer.commit() as draft:
            draft.ledgers = []
            draft.segments[:0] = segments
    return damaged
