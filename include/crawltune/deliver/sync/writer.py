"""The destination that `sync` writes to. A page and its chunks always change in one transaction."""

from __future__ import annotations

import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, IntegrityError, SQLAlchemyError

from crawltune.deliver.sync.database import engine_for, parsed_url, reason, shown
from crawltune.deliver.sync.rows import PageRows, replace_rows, rows_of, url_id
from crawltune.deliver.sync.tables import LONGEST_CRAWL, shape_fault, sync_tables
from crawltune.deliver.sync.target import NAME_PREFIX, Target
from crawltune.errors import BadInputError, CrawlError
from crawltune.model.document import StoredPage
from crawltune.parse.comparison import EXTRACTOR
from crawltune.support.words import printable

MOST_REFUSALS_IN_A_ROW = 20  # beyond which the pages are not to blame
_SWEPT_AT_ONCE = 500


def _short(key: str) -> int:
    return int(key[:15], 16)


class TableWriter:
    """Its seal covers the checkpoint and what the tables hold. If that is broken, every row is compared."""

    def __init__(self, target: Target, crawl_id: str, folder: str, say: Callable[[str], None]) -> None:
        self._target = target
        self._url = parsed_url(target.url)
        self._engine = engine_for(self._url)
        self._tables = sync_tables(target.table)
        self._id, self._folder, self._say = crawl_id, folder, say
        self._crawl = (target.crawl or folder.rstrip("/").rpartition("/")[2])[:LONGEST_CRAWL]
        self._has_chunks = False
        self._most_bytes: int | None = None
        self._given: array[int] | None = None  # the pages that it was sent, if it is sent all
        self._refusals = 0
        self._counts = {"pages": Counter[str](), "chunks": Counter[str]()}
        self.name = printable(f"{NAME_PREFIX}{target.table} in {shown(self._url)}")

    @property
    def summary(self) -> str:
        kinds = ("pages", "chunks") if self._has_chunks else ("pages",)
        done = (", ".join(f"{self._counts[kind][n]:,} {n}" for n in ("added", "updated", "deleted")) for kind in kinds)
        counts = "; ".join(f"{kind} {words}" for kind, words in zip(kinds, done, strict=True))
        return f"{counts}. They are in {self.name}, with crawl = {self._crawl!r}."

    @property
    def _used(self) -> list[sa.Table]:
        return [self._tables.pages, self._tables.chunks][: 1 + self._has_chunks]

    def _own_row(self, **values: object) -> sa.Update:
        return self._tables.crawls.update().where(self._tables.crawls.c.crawl == self._crawl).values(values)

    def _seal(self, connection: sa.Connection, checkpoint: str) -> str:
        sums = []
        length = sa.func.octet_length if connection.dialect.name == "postgresql" else sa.func.length
        for table in self._used:
            size = length(table.c["markdown" if "markdown" in table.c else "text"])
            totals = sa.select(sa.func.count(), sa.func.sum(table.c.checksum % (1 << 31)), sa.func.sum(size))
            sums += [int(each or 0) for each in connection.execute(totals.where(table.c.crawl == self._crawl)).one()]
        made = (checkpoint, EXTRACTOR, self._has_chunks and self._target.chunk_size, sums)
        return hashlib.sha256(repr(made).encode()).hexdigest()

    def _find_own_row(self, connection: sa.Connection) -> sa.Row[str, str, str, bool, str | None] | None:
        """Two crawls whose folders have one name must not delete each other's rows."""
        rows = {row.crawl: row for row in connection.execute(self._tables.crawls.select())}
        wanted, other = self._crawl, f"{self._crawl[: LONGEST_CRAWL - 9]}-{self._id[:8]}"
        if not self._target.crawl:
            own = (name for name, row in rows.items() if row.folder == self._folder and name.startswith(other[:-9]))
            is_free = wanted not in rows or rows[wanted].id == self._id
            self._crawl = next(own, wanted if is_free and other not in rows else other)
        if self._crawl == other and other not in rows:
            self._say(printable(f"The name {wanted!r} is taken by {rows[wanted].folder}. sync.crawl chooses another."))
        return rows.get(self._crawl)

    def _prepare(self, connection: sa.Connection, checkpoint: str) -> bool:
        """All is checked before anything is made, since MySQL cannot take back a CREATE TABLE."""
        inspector = sa.inspect(connection)
        existing = [table for table in self._tables if inspector.has_table(table.name, table.schema)]

        def check(table: sa.Table) -> None:
            if fault := table in existing and shape_fault(inspector, table):
                raise BadInputError(
                    printable(f"The table {table.fullname} is not one for `sync`: {fault}. Name another with --table.")
                )

        check(self._tables.crawls)
        row = self._find_own_row(connection) if self._tables.crawls in existing else None
        had_chunks = bool(row and row.has_chunks)
        self._has_chunks = had_chunks if self._target.chunks is None else self._target.chunks
        for table in self._used:
            check(table)
        needed = [*self._used, self._tables.crawls]
        for table in sorted(needed, key=lambda each: each not in existing):
            if table not in existing:
                table.create(connection)
            # These touch no row, and fail without the right.
            connection.execute(table.insert().from_select(table.c.keys(), table.select().where(sa.false())))
            connection.execute(table.update().where(sa.false()).values(crawl=self._crawl))
            connection.execute(table.delete().where(sa.false()))
        if had_chunks and not self._has_chunks and self._tables.chunks in existing:
            connection.execute(self._tables.chunks.delete().where(self._tables.chunks.c.crawl == self._crawl))
        values = {"id": self._id, "folder": self._folder, "has_chunks": self._has_chunks}
        connection.execute(
            self._own_row(**values) if row else self._tables.crawls.insert().values(crawl=self._crawl, **values)
        )
        if connection.dialect.name in ("mysql", "mariadb"):  # which hang up on a longer statement
            self._most_bytes = int(connection.scalar(sa.text("SELECT @@max_allowed_packet"))) - 4096
        return not row or row.seal != self._seal(connection, checkpoint)

    def open(self, checkpoint: str) -> bool:
        try:
            try:
                with self._engine.begin() as connection:
                    is_unknown = self._prepare(connection, checkpoint)
            except DBAPIError as error:  # another sync may have made the same table or row just now
                if not (isinstance(error, IntegrityError) or "already exists" in str(error.orig)):
                    raise
                with self._engine.begin() as connection:
                    is_unknown = self._prepare(connection, checkpoint)
        except (SQLAlchemyError, TypeError) as error:
            raise CrawlError(f"Cannot sync to {self.name}: {reason(error, self._url)}. Nothing was changed.") from None
        self._given = array("q") if is_unknown else None
        return is_unknown

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        """Breaking the seal locks the crawl's row, so that two writers take turns."""
        with self._engine.begin() as connection:
            connection.execute(self._own_row(seal=None))
            yield connection

    def _stopped(self, error: Exception) -> CrawlError:
        return CrawlError(
            f"The sync to {self.name} has stopped: {reason(error, self._url)}. The next one completes it."
        )

    def _replace(self, keys: Sequence[str], pages: Sequence[PageRows]) -> None:
        """Chunks go before their pages and come after them, in case the user has added a foreign key."""
        rows = [[each.page for each in pages], [chunk for each in pages for chunk in each.chunks]]
        steps = list(zip(self._counts.values(), self._used, rows, strict=False))[:: 1 if pages else -1]
        with self._writing() as connection:
            done = [(counts, replace_rows(connection, table, self._crawl, keys, own)) for counts, table, own in steps]
        for counts, more in done:
            counts.update(more)

    def _written(self, pages: Sequence[PageRows]) -> dict[str, str]:
        """A batch that fails is halved, until the page at fault is found."""
        try:
            self._replace([each.page["url_id"] for each in pages], pages)
        except SQLAlchemyError as error:
            if (
                not isinstance(error, DBAPIError)
                or error.connection_invalidated
                or not error.params
                or self._refusals >= MOST_REFUSALS_IN_A_ROW
            ):
                raise self._stopped(error) from None
            if len(pages) > 1:
                return self._written(pages[: len(pages) // 2]) | self._written(pages[len(pages) // 2 :])
            self._refusals += 1
            return {pages[0].page["url"]: reason(error, self._url)}
        self._refusals = 0
        return {}

    def write(self, pages: Sequence[StoredPage]) -> dict[str, str]:
        size = self._target.chunk_size if self._has_chunks else None
        rows = [rows_of(self._crawl, page, size) for page in pages]
        if self._given is not None:
            self._given.extend(_short(each.page["url_id"]) for each in rows)
        too_large = {each.page["url"] for each in rows if self._most_bytes and each.size > self._most_bytes}
        fitting = [each for each in rows if each.page["url"] not in too_large]
        return dict.fromkeys(too_large, "it is larger than max_allowed_packet") | (
            self._written(fitting) if fitting else {}
        )

    def delete(self, urls: Sequence[str]) -> None:
        try:
            self._replace(list(map(url_id, urls)), [])
        except SQLAlchemyError as error:
            raise self._stopped(error) from None

    def _strays(self, given: array[int]) -> list[str]:
        known, strays = np.sort(np.array(given, np.int64)), set[str]()
        with self._engine.connect().execution_options(yield_per=10_000) as connection:
            for table in self._used:
                held = connection.scalars(sa.select(table.c.url_id).where(table.c.crawl == self._crawl).distinct())
                for keys in held.partitions():
                    shorts = np.array(list(map(_short, keys)), np.int64)
                    is_stray = np.searchsorted(known, shorts) == np.searchsorted(known, shorts, "right")
                    strays.update(keys[number] for number in is_stray.nonzero()[0])
        return sorted(strays)

    def commit(self, checkpoint: str) -> None:
        try:
            strays = [] if self._given is None else self._strays(self._given)
            for start in range(0, len(strays), _SWEPT_AT_ONCE):
                self._replace(strays[start : start + _SWEPT_AT_ONCE], [])
            with self._writing() as connection:
                connection.execute(self._own_row(seal=self._seal(connection, checkpoint)))
        except SQLAlchemyError as error:
            raise self._stopped(error) from None

    def close(self) -> None:
        with suppress(SQLAlchemyError):
            self._engine.dispose()
