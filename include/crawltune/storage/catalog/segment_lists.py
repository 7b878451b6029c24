"""Segment lists name closed rounds in the manifest's place, so that a commit need not write them all again."""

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
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.manifest import SEGMENT_LISTS, Manifest, Segment, SegmentList, Stage, segment_folder
from crawltune.storage.fs import Files
from crawltune.storage.schemas import PARSED

KEPT_ROUNDS = 30  # the newest stay in the manifest, where the report and updatedb look for them
LEAST_ROUNDS = 16  # of a new segment list


def read_segment_list(files: Files, segment_list: SegmentList) -> list[Segment]:
    try:
        return msgspec.json.decode(gzip.decompress(files.read(segment_list.path)), type=list[Segment])
    except FileNotFoundError:
        raise parquet.DamageError(files, segment_list.path, "it is missing") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise parquet.DamageError(files, segment_list.path, str(error)) from None


def all_segments(files: Files, manifest: Manifest) -> list[Segment]:
    return [
        *(segment for each in manifest.segment_lists for segment in read_segment_list(files, each)),
        *manifest.segments,
    ]


def _write(files: Files, segments: list[Segment]) -> SegmentList:
    first, last = segments[0], segments[-1]
    path = f"{SEGMENT_LISTS}/{first.round:06d}-{last.round:06d}-{uuid.uuid4().hex[:8]}.json.gz"
    files.publish(path, gzip.compress(msgspec.json.encode(segments), compresslevel=6))
    return SegmentList(
        path, first.round, last.round, len(segments), last.run, sum(each.warc_bytes for each in segments)
    )


def close_rounds(writer: Writer) -> None:
    """Moves the rounds that earlier runs are done with to a segment list, once there are enough of them."""
    manifest = writer.manifest
    if not (run := manifest.run):
        return
    older = manifest.segments[:-KEPT_ROUNDS]
    closed = list(takewhile(lambda each: each.is_closed and each.run < run.number, older))
    if (count := len(closed)) < LEAST_ROUNDS:
        return
    segment_lists = list(manifest.segment_lists)
    with suppress(parquet.DamageError):  # a crawl can go on without its history
        # Each segment list stays more than twice as long as the next, so their number grows only with the logarithm.
        while segment_lists and segment_lists[-1].rounds <= 2 * len(closed):
            closed = read_segment_list(writer.files, segment_lists[-1]) + closed
            segment_lists.pop()
    segment_lists.append(_write(writer.files, closed))
    with writer.commit() as draft:
        draft.segment_lists = segment_lists
        del draft.segments[:count]
    writer.sweep(SEGMENT_LISTS, (each.path for each in segment_lists))


def _parsed_files(files: Files, paths: list[str], sizes: dict[str, int]) -> Iterator[ParsedFile]:
    for path in paths:
        with suppress(parquet.DamageError):
            yield ParsedFile(path, sum(map(len, parquet.read(files, path, PARSED, ["url"]))), sizes[path], 0)


def _from_folders(files: Files, segment_list: SegmentList, superseded: set[str]) -> Iterator[Segment]:
    """The responses and text of a lost segment list's rounds. Their lists and counts of outcomes are gone."""
    for number in range(segment_list.first, segment_list.last + 1):
        folders = (f"{segment_folder(number)}/{kind}" for kind in ("warc", "parsed"))
        sizes = {f"{folder}/{entry.name}": entry.size for folder in folders for entry in files.list(folder)}
        paths = sorted(sizes.keys() - superseded)
        archives = (path for path in paths if path.endswith(".warc.gz"))
        fetched = [WarcFile(path, f"{path.removesuffix('.warc.gz')}.parquet", sizes[path]) for path in archives]
        parsed = list(_parsed_files(files, [path for path in paths if "/parsed/" in path], sizes))
        if fetched or parsed:
            urls = sum(file.rows for file in parsed)
            yield Segment(number, segment_list.last_run, Stage.INVERTED, urls, [], fetched, parsed=parsed)


def reopen_rounds(writer: Writer, *, mend: bool = False) -> list[SegmentList]:
    """Brings every round back into the manifest, where it can be changed. Returns the damaged lists, with `mend`."""
    segments: list[Segment] = []
    damaged = []
    for segment_list in writer.manifest.segment_lists:
        try:
            segments += read_segment_list(writer.files, segment_list)
        except parquet.DamageError:
            if not mend:
                raise
            damaged.append(segment_list)
            segments += _from_folders(writer.files, segment_list, set(writer.manifest.retired))
    if writer.manifest.segment_lists:
        with writer.commit() as draft:
            draft.segment_lists = []
            draft.segments[:0] = segments
    return damaged
