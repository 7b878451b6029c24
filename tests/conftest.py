import os
import shutil
import socket

import pytest

from tests.crawling import Folder
from tests.hadoop_cluster import dead_address, hadoop, hdfs_folder  # noqa: F401 - fixtures
from tests.postgres_server import postgres  # noqa: F401 - a fixture
from tests.s3_server import minio_variables, s3_folder  # noqa: F401 - fixtures

MEMORY = "/dev/shm"


def pytest_configure():
    """A crawl syncs every file, and on a disk that takes longer than a small crawl's own work."""
    if os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 4 << 30:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Crawls note there which settings their user trusts."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "crawl")


@pytest.fixture
def names(monkeypatch):
    """Host names for this process alone: each an address, or a function that gives one or raises."""
    table, real = {}, socket.getaddrinfo

    def getaddrinfo(host, *others, **options):
        if host.endswith(".test"):
            if host not in table:
                raise socket.gaierror(socket.EAI_NONAME, "unknown")
            host = table[host]() if callable(table[host]) else table[host]
        return real(host, *others, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr("crawltune.fetch.names._known", {})
    return table
