"""Checks and creates the tables, and claims a crawl's rows in them. All of that is one transaction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from crawltune.deliver.sync.claims import Claim, Source, folder_name, free_name, own_claim
from crawltune.deliver.sync.tables import LONGEST_CRAWL, SyncTables, shape_fault
from crawltune.deliver.sync.target import Target
from crawltune.errors import BadInputError
from crawltune.support.words import counted, printable


class Prepared(NamedTuple):
    claim: Claim
    notes: list[str]  # for the user


def _check_shapes(inspector: sa.Inspector, tables: Sequence[sa.Table]) -> None:
    for table in tables:
        if fault := shape_fault(inspector, table):
            message = f"The table {table.fullname} is not one for `sync`: {fault}. Name another with --table."
            raise BadInputError(printable(message))


def _check_rights(connection: sa.Connection, table: sa.Table) -> None:
    """These touch no row."""
    connection.execute(table.insert().from_select(table.c.keys(), table.select().where(sa.false())))
    connection.execute(table.update().where(sa.false()).values(crawl=""))
    connection.execute(table.delete().where(sa.false()))


def _claimed(target: Target, source: Source, claims: list[Claim]) -> tuple[Claim | None, Prepared]:
    """With the earlier claim whose rows it takes."""
    name = target.crawl[:LONGEST_CRAWL]
    own, notes = own_claim(source, claims), []
    old = next((each for each in claims if each.crawl == name), own)
    name = name or (old.crawl if old else free_name(source, claims))
    if old and old.id != source.id and not source.has_pages:
        raise BadInputError(f"This crawl holds no page, so it does not take over the rows of {old.crawl!r}.")
    if old and old != own:
        notes.append(f"The rows of {name!r} came from {old.folder}, and are now this crawl's (sync.crawl).")
    if not (old or target.crawl) and name != folder_name(source):
        notes.append(f"The name {folder_name(source)!r} is taken by another crawl. sync.crawl chooses one.")
    has_chunks = bool(old and old.has_chunks) if target.chunks is None else target.chunks
    return old, Prepared(Claim(name, source.id, source.folder, source.seed, has_chunks, old and old.seal), notes)


def prepare(connection: sa.Connection, tables: SyncTables, target: Target, source: Source) -> Prepared:
    """All is checked before anything is made, since MySQL cannot take back a CREATE TABLE."""
    inspector = sa.inspect(connection)
    existing = [table for table in tables if inspector.has_table(table.name, table.schema)]
    _check_shapes(inspector, [table for table in existing if table is tables.crawls])
    claims = [Claim(*row) for row in connection.execute(tables.crawls.select())] if tables.crawls in existing else []
    old, (claim, notes) = _claimed(target, source, claims)
    used = [table for table in tables if table is not tables.chunks or claim.has_chunks]
    _check_shapes(inspector, [table for table in used if table in existing and table is not tables.crawls])
    for table in sorted(used, key=lambda each: each not in existing):
        _check_rights(connection, table) if table in existing else table.create(connection)
    if not old:
        connection.execute(tables.crawls.insert().values(claim._asdict()))
        return Prepared(claim, notes)
    if old.has_chunks and not claim.has_chunks and tables.chunks in existing:
        deleted = connection.execute(tables.chunks.delete().where(tables.chunks.c.crawl == old.crawl)).rowcount
        notes.append(f"Deleted {counted(deleted, 'chunk')} (--no-chunks).")
    for table in used[:-1] if old.crawl != claim.crawl else ():
        connection.execute(table.update().where(table.c.crawl == old.crawl).values(crawl=claim.crawl))
    connection.execute(tables.crawls.update().where(tables.crawls.c.crawl == old.crawl).values(claim._asdict()))
    return Prepared(claim, notes)
