"""The metadata store. Every name starts with `crawltune_`, so it can share a database with Airflow and Optuna."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from crawltune.errors import CrawlError
from crawltune.model.values import Json

HEAD = "0002"  # the newest file in migrations/versions
VERSION_TABLE = "crawltune_alembic_version"
CONNECT_SECONDS = 5
_MIGRATION_LOCK = 0x6372_6177

metadata = sa.MetaData()


def _table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("crawl", sa.String(32), nullable=False, index=True),
        sa.Column("round", sa.Integer, nullable=False),
        sa.Column("job", sa.String(32), nullable=False),
        sa.Column("engine", sa.String(32), nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        *columns,
        sa.Column("details", sa.JSON, nullable=False),
    )


PROFILES = _table(
    "crawltune_profile",
    *(sa.Column(name, sa.Double) for name in ("seconds", "predicted_seconds")),
    *(sa.Column(name, sa.JSON, nullable=False) for name in ("conf", "counters", "tasks")),
)
DECISIONS = _table("crawltune_decision", sa.Column("action", sa.String(32), nullable=False))
_VERSION = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "crawltune.tuning:migrations")
    try:
        command.upgrade(config, HEAD)
    except CommandError as error:
        raise CrawlError(f"The metadata store was written by a newer crawltune ({error}).") from None


def _prepare(connection: sa.Connection) -> None:
    """Alembic takes half a second to load, so it is called only for a store that is behind."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    exists = sa.inspect(connection).has_table(VERSION_TABLE)
    version = connection.scalar(sa.select(_VERSION)) if exists else None
    if version is None:
        metadata.create_all(connection)
        _VERSION.create(connection, checkfirst=True)
        connection.execute(_VERSION.insert().values(version_num=HEAD))
    elif version != HEAD:
        migrate(connection)


def database_url(where: str | Path) -> sa.URL:
    if isinstance(where, Path):
        return sa.URL.create("sqlite", database=str(where))
    url = sa.make_url(where)
    # SQLAlchemy would choose psycopg 3.
    return url.set(drivername="postgresql+psycopg2") if url.drivername in ("postgres", "postgresql") else url


def _engine(where: str | Path) -> sa.Engine:
    if isinstance(where, Path):
        where.parent.mkdir(parents=True, exist_ok=True)
    url = database_url(where)
    options = {"connect_timeout": CONNECT_SECONDS} if url.get_backend_name() == "postgresql" else {}
    return sa.create_engine(url, connect_args=options)


def _start_of_newest(connection: sa.Connection, crawl: str, count: int | None) -> float | None:
    """When the first of so many profiles began. None if there are fewer, or no number is given."""
    if not count:
        return None
    starts = sa.select(PROFILES.c.started).where(PROFILES.c.crawl == crawl).order_by(PROFILES.c.started.desc())
    start: float | None = connection.scalar(starts.offset(count - 1).limit(1))
    return start


def _is_recent(table: sa.Table, crawl: str, since: float) -> sa.ColumnElement[bool]:
    """A job's last decision counts however old it is, since its conf is in force."""
    if table is PROFILES:
        return table.c.started >= since
    own = DECISIONS.alias()
    last = sa.select(sa.func.max(own.c.started)).where(own.c.crawl == crawl).group_by(own.c.job, own.c.engine)
    return (table.c.started >= since) | table.c.started.in_(last)


class MetadataStore:
    """A context manager, inside which any failure of the database is a CrawlError."""

    def __init__(self, where: str | Path) -> None:
        try:
            self._engine = _engine(where)
        except (sa.exc.SQLAlchemyError, ImportError, ValueError, OSError) as error:
            raise CrawlError(f"Cannot open the metadata store (metadata.url): {error}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._engine.dispose()
        if isinstance(error, sa.exc.SQLAlchemyError):
            reason = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise CrawlError(f"The metadata store {self._engine.url} failed: {reason}.") from None

    def add(self, crawl: str, records: list[Json], keep: int = 0) -> None:
        """Profiles and decisions. Adding one again changes nothing. What is older than `keep` profiles is deleted."""
        with self._engine.begin() as connection:
            _prepare(connection)
            for table in (PROFILES, DECISIONS):
                ours = [each for each in records if ("action" in each) == (table is DECISIONS)]
                for start in range(0, len(ours), 500):
                    batch = {each["id"]: {**each, "crawl": crawl} for each in ours[start : start + 500]}
                    connection.execute(table.delete().where(table.c.id.in_(batch)))
                    connection.execute(table.insert(), list(batch.values()))
            if (since := _start_of_newest(connection, crawl, keep)) is not None:
                for table in (PROFILES, DECISIONS):
                    connection.execute(table.delete().where(table.c.crawl == crawl, ~_is_recent(table, crawl, since)))

    def records(self, crawl: str, newest: int | None = None) -> list[Json]:
        """The crawl's profiles and decisions, or only the `newest` profiles with the decisions that bear on them."""
        found: list[Json] = []
        with self._engine.begin() as connection:
            _prepare(connection)
            since = _start_of_newest(connection, crawl, newest)
            for table in (PROFILES, DECISIONS):
                query = sa.select(*(column for column in table.c if column.name != "crawl")).where(
                    table.c.crawl == crawl, sa.true() if since is None else _is_recent(table, crawl, since)
                )
                found += map(dict, connection.execute(query.order_by(table.c.started.desc())).mappings())
        return found
