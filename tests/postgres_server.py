"""A real PostgreSQL on loopback, for as long as a file of tests runs."""

import tempfile
from pathlib import Path

import pytest

from dev.postgres import running


@pytest.fixture(scope="module")
def postgres():
    """The URL of an empty database. Each test file gets its own, as Airflow leaves tables behind."""
    with tempfile.TemporaryDirectory() as home, running(Path(home), durable=False) as url:
        yield url
