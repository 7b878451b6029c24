"""The metadata store. Every name starts with `crawltune_`, so it can share a database with Airflow and Optuna."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from crawltune.errors import CrawlError
from crawltune.tuning.profile import Profile

HEAD = "0001"  # the newest file in migrations/versions
VERSION_TABLE = "crawltune_alembic_version"
CONNECT_SECONDS = 5
_MIGRATION_LOCK = 0x6372_6177

metadata = sa.MetaData()
PROFILES = sa.Table(
    "crawltune_profile",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("crawl", sa.String(32), nullable=False, index=True),
    sa.Column("round", sa.Integer, nullable=False),
    sa.Column("job", sa.String(32), nullable=False),
    sa.Column("engine", sa.String(32), nullable=False),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("predicted_seconds", sa.Double),
    sa.Column("conf", sa.JSON, nullable=False),
    sa.Column("counters", sa.JSON, nullable=False),
    sa.Column("tasks", sa.JSON, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
)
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


def _engine(where: str | Path) -> sa.Engine:
    if isinstance(where, Path):
        where.parent.mkdir(parents=True, exist_ok=True)
        return sa.create_engine(sa.URL.create("sqlite", database=str(where)))
    url = sa.make_url(where)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg2")  # SQLAlchemy would choose psycopg 3
    options = {"connect_timeout": CONNECT_SECONDS} if url.get_backend_name() == "postgresql" else {}
    return sa.create_engine(url, connect_args=options)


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

    def add(self, crawl: str, profiles: list[Profile]) -> None:
        """Adding a profile again changes nothing."""
        with self._engine.begin() as connection:
            _prepare(connection)
            for each in profiles:
                if connection.scalar(sa.select(PROFILES.c.id).where(PROFILES.c.id == each["id"])) is None:
                    connection.execute(PROFILES.insert(), {**each, "crawl": crawl})

    def profiles(self, crawl: str) -> list[dict[str, Any]]:
        with self._engine.begin() as connection:
            _prepare(connection)
            columns = [column for column in PROFILES.c if column.name != "crawl"]
            rows = connection.execute(sa.select(*columns).where(PROFILES.c.crawl == crawl).order_by(PROFILES.c.started))
            return [dict(row) for row in rows.mappings()]
