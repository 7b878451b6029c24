"""A copy of `webpage` from just before the last prune, which deletes attempts that a repair would otherwise replay."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

import msgspec
import pyarrow as pa
from msgspec import Struct

from crawltune.model.files import BucketFile
from crawltune.storage import parquet
from crawltune.storage.catalog.snapshot import Snapshot
from crawltune.storage.fs import Files
from crawltune.storage.schemas import WEBPAGE
from crawltune.support import batches

BACKUP = "backup"
_INDEX = f"{BACKUP}/backup.json"


class Backup(Struct):
    round: int = 0  # the last that had been applied
    webpage: list[BucketFile] = []


def read_backup(files: Files) -> Backup:
    try:
        return msgspec.json.decode(files.read(_INDEX), type=Backup)
    except FileNotFoundError:
        return Backup()
    except msgspec.DecodeError as error:
        raise parquet.DamageError(files, _INDEX, str(error)) from None


def rows_in(files: Files, file: BucketFile) -> Iterator[pa.Table]:
    return parquet.read(files, file.path, WEBPAGE)


def write_backup(snapshot: Snapshot) -> None:
    """The one before stays until this one is whole."""
    files, manifest = snapshot.files, snapshot.manifest
    name = uuid.uuid4().hex[:8]
    backup = Backup(manifest.open_segment.round - 1 if manifest.open_segment else manifest.last_round)
    for each in snapshot.pages.buckets:
        rows = batches.rechunk(snapshot.pages.scan(None, [each.bucket]))
        file = parquet.write(files, f"{BACKUP}/{each.bucket:05d}-{name}.parquet", WEBPAGE, rows)
        backup.webpage.append(BucketFile(file.path, file.rows, file.bytes, each.bucket))
    files.publish(_INDEX, msgspec.json.encode(backup), replace=True)
    for path in {f"{BACKUP}/{each}" for each in files.names(BACKUP)} - {_INDEX, *(f.path for f in backup.webpage)}:
        files.delete(path)
