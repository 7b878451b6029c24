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

from crawltune.deliver.sync.claims import Source
from crawltune.deliver.sync.database import engine_for, is_about_rows, parsed_url, reason, shown
from crawltune.deliver.sync.preparing import Prepared, prepare
from crawltune.deliver.sync.rows import PageRows, replace_rows, rows_of, totals, url_id
from crawltune.deliver.sync.tables import sync_tables
from crawltune.deliver.sync.target import NAME_PREFIX, Target
from crawltune.errors import CrawlError
from crawltune.model.document import StoredPage
from crawltune.parse.comparison import EXTRACTOR
from crawltune.support.words import counted, printable

MOST_REFUSALS_IN_A_ROW = 20  # beyond which the pages are not to blame
_SWEPT_AT_ONCE = 500


def check_target(target: Target) -> None:
    """As far as that takes no connection."""
    engine_for(parsed_url(target.url))
    sync_tables(target.table)


class TableWriter:
    """Its seal covers the checkpoint and what the tables hold. If that is broken, every row is compared."""

    def __init__(self, target: Target, source: Source, say: Callable[[str], None]) -> None:
        self._target, self._source, self._say = target, source, say
        self._url = parsed_url(target.url)
        self._engine = engine_for(self._url)
        self._tables = sync_tables(target.table)
        self._crawl = ""
        self._used = [self._tables.pages]
        self._most_bytes: int | None = None
        self._given: array[int] | None = None  # hashes of the pages that it was sent, if it is sent all
        self._refusals = 0
        self._undeleted: dict[str, str] = {}  # with the reasons
        self._counts = {"pages": Counter[str](), "chunks": Counter[str]()}
        self.name = printable(f"{NAME_PREFIX}{target.table} in {shown(self._url)}")

    @property
    def summary(self) -> str:
        counts = (
            f"{kind} {', '.join(f'{own[name]:,} {name}' for name in ('added', 'updated', 'deleted'))}"
            for (kind, own), _ in zip(self._counts.items(), self._used, strict=False)
        )
        return f"{'; '.join(counts)}. They are in {self.name}, with crawl = {self._crawl!r}."

    def _sealing(self, seal: str | None) -> sa.Update:
        return self._tables.crawls.update().where(self._tables.crawls.c.crawl == self._crawl).values(seal=seal)

    def _seal(self, connection: sa.Connection, checkpoint: str) -> str:
        sums = [totals(connection, table, self._crawl) for table in self._used]
        made = (checkpoint, EXTRACTOR, self._tables.chunks in self._used and self._target.chunk_size, sums)
        return hashlib.sha256(repr(made).encode()).hexdigest()

    def _prepared(self, *, may_repeat: bool = True) -> Prepared:
        try:
            with self._engine.begin() as connection:
                return prepare(connection, self._tables, self._target, self._source)
        except DBAPIError as error:  # another sync may have made the same table or row just now
            if may_repeat and (isinstance(error, IntegrityError) or "already exists" in str(error.orig)):
                return self._prepared(may_repeat=False)
            raise

    def open(self, checkpoint: str) -> bool:
        try:
            claim, notes = self._prepared()
            self._crawl, self._used = claim.crawl, list(self._tables[: 1 + claim.has_chunks])
            with self._engine.connect() as connection:
                if connection.dialect.name in ("mysql", "mariadb"):  # which hang up on a longer statement
                    self._most_bytes = int(connection.scalar(sa.text("SELECT @@max_allowed_packet"))) - 4096
                is_unknown = claim.seal != self._seal(connection, checkpoint)
        except (SQLAlchemyError, TypeError) as error:  # the second is a driver's answer to an unknown option
            raise CrawlError(f"Cannot sync to {self.name}: {reason(error, self._url)}. Nothing was changed.") from None
        for note in notes:
            self._say(printable(note))
        self._given = array("q") if is_unknown else None
        return is_unknown

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        """Breaking the seal locks the crawl's row, so that two writers take turns."""
        with self._engine.begin() as connection:
            connection.execute(self._sealing(None))
            yield connection

    def _stopped(self, error: Exception) -> CrawlError:
        return CrawlError(f"The sync to {self.name} has stopped: {reason(error, self._url)}. Run it again to go on.")

    def _replace(self, pages: Sequence[PageRows]) -> None:
        """Chunks go before their pages and come after them, in case the user has added a foreign key."""
        rows = [[each.page for each in pages if each.page], [chunk for each in pages for chunk in each.chunks]]
        steps = list(zip(self._counts.values(), self._used, rows, strict=False))[:: 1 if rows[0] else -1]
        keys = [each.key for each in pages]
        with self._writing() as connection:
            done = [(counts, replace_rows(connection, table, self._crawl, keys, own)) for counts, table, own in steps]
        for counts, more in done:
            counts.update(more)

    def _written(self, pages: Sequence[PageRows]) -> dict[str, str]:
        """A batch that fails is halved, until the page at fault is found. Returns the reasons by URL."""
        try:
            self._replace(pages)
        except SQLAlchemyError as error:
            if not is_about_rows(error) or self._refusals >= MOST_REFUSALS_IN_A_ROW:
                raise self._stopped(error) from None
            if len(pages) > 1:
                return self._written(pages[: len(pages) // 2]) | self._written(pages[len(pages) // 2 :])
            self._refusals += bool(pages[0].page)
            return {pages[0].url: reason(error, self._url)}
        self._refusals = 0
        return {}

    def write(self, pages: Sequence[StoredPage]) -> dict[str, str]:
        size = self._target.chunk_size if self._tables.chunks in self._used else None
        rows = [rows_of(self._crawl, page, size) for page in pages]
        if self._given is not None:
            self._given.extend(hash(each.key) for each in rows)
        too_large = {each.url for each in rows if self._most_bytes and each.size > self._most_bytes}
        refused = dict.fromkeys(too_large, "it is larger than max_allowed_packet")
        fitting = [each for each in rows if each.url not in too_large]
        return refused | (self._written(fitting) if fitting else {})

    def delete(self, urls: Sequence[str]) -> None:
        self._undeleted |= self._written([PageRows(url, url_id(url), None, []) for url in urls])

    def _strays(self, given: array[int]) -> list[PageRows]:
        known, strays = np.sort(np.array(given, np.int64)), {}
        with self._engine.connect().execution_options(yield_per=10_000) as connection:
            for table in self._used:
                held = connection.execute(sa.select(table.c.url_id, table.c.url).where(table.c.crawl == self._crawl))
                for rows in held.partitions():
                    hashes = np.array([hash(key) for key, _ in rows], np.int64)
                    is_stray = np.searchsorted(known, hashes) == np.searchsorted(known, hashes, "right")
                    strays.update({rows[number][0]: rows[number][1] for number in is_stray.nonzero()[0]})
        return [PageRows(url, key, None, []) for key, url in sorted(strays.items())]

    def commit(self, checkpoint: str) -> None:
        try:
            strays = [] if self._given is None else self._strays(self._given)
            for start in range(0, len(strays), _SWEPT_AT_ONCE):
                self._undeleted |= self._written(strays[start : start + _SWEPT_AT_ONCE])
            with self._writing() as connection:
                connection.execute(self._sealing(None if self._undeleted else self._seal(connection, checkpoint)))
        except SQLAlchemyError as error:
            raise self._stopped(error) from None
        for url, why in self._undeleted.items():
            raise CrawlError(
                f"The sync has written the rest, but could not delete {counted(len(self._undeleted), 'page')} from "
                f"{self.name}, such as {printable(url)}: {why}. A foreign key needs ON DELETE CASCADE."
            )

    def close(self) -> None:
        with suppress(SQLAlchemyError):
            self._engine.dispose()
