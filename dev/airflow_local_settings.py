"""Airflow imports this in each of its processes, when `make airflow` runs it on SQLite."""

from sqlalchemy import Connection, Engine, event


@event.listens_for(Engine, "savepoint")
def take_write_lock(connection: Connection, _: str | None) -> None:
    """A transaction that reads first cannot wait for the lock: if another has written meanwhile, it fails at once."""
    if connection.dialect.driver == "pysqlite" and not connection.connection.dbapi_connection.in_transaction:
        connection.connection.dbapi_connection.execute("BEGIN IMMEDIATE")
