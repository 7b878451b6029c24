"""`parse -force` on rounds that updatedb has applied: today's rules and parsers, on the copies still in use."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.context import Context
from crawltune.model.files import ParsedFile, WarcFile
from crawltune.stages.parse.ahead import Ahead
from crawltune.stages.parse.job import parse_parts
from crawltune.storage import parquet
from crawltune.storage.archive.texts import TEXT_PLACE
from crawltune.storage.catalog.manifest import Segment
from crawltune.storage.history.in_use import attempts_in_use, pages_by_round
from crawltune.storage.schemas import FETCHED
from crawltune.support import batches


def _parse_copies(context: Context, segment: Segment, pages: pa.Table) -> list[ParsedFile]:
    files = context.writer.files
    parts = []
    with context.work_folder() as folder:
        for number, part in enumerate(segment.fetched):
            if count := len(attempts := attempts_in_use(files, part, pages, only_live=True)):
                # Their cash has been paid, and their new links replace the old.
                attempts = batches.with_columns(attempts, cash=pa.repeat(0.0, count), refetch=pa.repeat(True, count))
                own = pages.select(TEXT_PLACE).take(pc.index_in(attempts["url"], pages["url"]))
                attempts = batches.beside(attempts.drop_columns(["copy_file", "old_signature"]), own)
                index = parquet.write(files, f"{folder}/{number}", FETCHED, [batches.conform(attempts, FETCHED)])
                parts.append(WarcFile(part.path, index.path, part.bytes))
        return parse_parts(context, segment, parts, Ahead(), is_again=True).outputs if parts else []


def reparse(context: Context, segments: list[Segment]) -> None:
    rounds = pages_by_round(context.writer.snapshot.pages, segments)
    parsed = {segment.round: _parse_copies(context, segment, pages) for segment, pages in rounds}
    with context.writer.commit() as draft:
        for segment in draft.segments:
            segment.reparsed = parsed.get(segment.round, segment.reparsed)
        draft.note_rules(context.rules.digest)
    for segment in (each for each in draft.segments if each.round in parsed):
        context.writer.sweep(f"{segment.folder}/parsed", segment.paths)
