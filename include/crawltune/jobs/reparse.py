"""`parse -force` on a round that updatedb has applied: today's rules and parsers, on the copies that still stand."""

from __future__ import annotations

import pyarrow as pa

from crawltune.jobs.context import Context
from crawltune.jobs.parse import parse_parts
from crawltune.store import parquet
from crawltune.store.current import standing_records, standing_rows
from crawltune.store.manifest import Segment
from crawltune.store.schemas import FETCHED


def reparse(context: Context, segment: Segment) -> None:
    files, parts = context.writer.files, []
    rows = standing_rows(files, context.writer.manifest, segment)
    with context.work_folder() as folder:
        for number, part in enumerate(segment.fetched):
            records = standing_records(files, part, rows, only_live=True)
            # Their cash has been paid, and their new links replace the old.
            for name, value in (("cash", 0.0), ("refetch", True)):
                records = records.set_column(FETCHED.get_field_index(name), name, pa.repeat(value, len(records)))
            if len(records):
                parts.append(part | {"index": parquet.write(files, f"{folder}/{number}", FETCHED, [records])["path"]})
        parsed = parse_parts(context, segment, parts) if parts else []
    with context.writer.commit() as draft:
        draft.segment(segment.round).reparsed = parsed
        draft.note_rules(context.rules.digest)
