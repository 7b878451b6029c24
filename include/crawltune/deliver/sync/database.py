"""Connects to the user's database, and words its errors without the password."""

from __future__ import annotations

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from crawltune.errors import BadInputError
from crawltune.support.extras import how_to_install
from crawltune.support.words import printable

CONNECT_SECONDS = 10
LOCK_SECONDS = 60
# Those that we install. SQLAlchemy would look for others.
_DRIVERS = {
    "postgres": "postgresql+psycopg2",
    "postgresql": "postgresql+psycopg2",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}
_EXAMPLES = "postgresql://user@host/db, mysql://user@host/db or sqlite:///pages.db"


def parsed_url(given: str) -> sa.URL:
    """The message never repeats it, since a password that breaks it could stand anywhere."""
    try:
        url = sa.make_url(given)
        if not url.drivername.startswith("sqlite") and re.search("[@&;=]", f"{url.host}{url.database}"):
            raise ValueError
        url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
        is_async = url.get_dialect().is_async
    except NoSuchModuleError:
        raise BadInputError(
            f"SQLAlchemy knows no database {given.partition(':')[0]!r:.40}. Write {_EXAMPLES}."
        ) from None
    except (ArgumentError, ValueError):
        raise BadInputError(f"That is no database URL. Write {_EXAMPLES}, with an @ in a password as %40.") from None
    if is_async:
        raise BadInputError(f"The driver {url.get_driver_name()} is asynchronous. Write {_EXAMPLES}.")
    if url.get_backend_name() != "sqlite":
        return url
    if url.host or url.database in (None, "", ":memory:"):
        raise BadInputError("Name SQLite's file as sqlite:///pages.db, or sqlite:////an/absolute/path.db.")
    return url if url.query.get("uri") else url.set(database=str(Path(url.database or "").expanduser().absolute()))


def shown(url: sa.URL) -> str:
    """Without its user, password and options."""
    return str(sa.URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database))


def reason(error: Exception, url: sa.URL) -> str:
    """The driver's own words. SQLAlchemy's would add the statement and its pages."""
    cause = getattr(error, "orig", None) or error
    words = str(cause.args[-1] if cause.args else cause).strip().partition("\n")[0][:300]
    for secret in filter(None, (url.password, *(url.query.get(name) for name in ("password", "passwd")))):
        words = words.replace(f"'{secret}'", "...").replace(f'"{secret}"', "...") if secret != url.username else words
    return printable(words).rstrip(".") or type(cause).__name__


def is_about_rows(error: SQLAlchemyError) -> bool:
    """Whether the database may take other rows, although it has refused these."""
    is_refusal = isinstance(error, DBAPIError) and error.params and not error.connection_invalidated
    return bool(is_refusal) and not re.search(
        r"(?i)\b(?:dead)?lock(?:ed)?\b", str(getattr(error, "orig", "")).partition("\n")[0]
    )


def _limit_waits(engine: sa.Engine) -> None:
    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        if not connection.get_execution_options().get("yield_per"):  # a cursor that streams takes only queries
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")


def _lock_at_once(engine: sa.Engine) -> None:
    """Python's sqlite3 would begin no transaction for CREATE TABLE, and cannot wait for a lock that it takes late."""

    @sa.event.listens_for(engine, "connect")
    def leave_it_to_us(connection: Any, _: Any) -> None:
        connection.isolation_level = None

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def engine_for(url: sa.URL) -> sa.Engine:
    """It connects only when it is used."""
    driver = url.get_driver_name()
    waits = {"pysqlite": {"timeout": LOCK_SECONDS}}
    waits |= {name: {"connect_timeout": CONNECT_SECONDS} for name in ("psycopg", "psycopg2", "pymysql", "mysqldb")}
    arguments = {name: value for name, value in waits.get(driver, {}).items() if name not in url.query}
    options: dict[str, Any] = {"executemany_mode": "values_plus_batch"} if driver == "psycopg2" else {}
    if driver == "pymysql" and not find_spec("pymysql"):
        raise BadInputError(f"MySQL and MariaDB need a driver. Run {how_to_install('mysql')}.")
    try:
        engine = sa.create_engine(url, connect_args=arguments, pool_pre_ping=True, hide_parameters=True, **options)
    except ImportError as error:
        raise BadInputError(f"The driver for {url.drivername} is not installed: {error}.") from None
    except (ArgumentError, ValueError, TypeError):
        raise BadInputError(f"The options in the URL of {shown(url)} are not valid.") from None
    if driver == "pysqlite":
        _lock_at_once(engine)
    elif engine.name == "postgresql":
        _limit_waits(engine)
    return engine
