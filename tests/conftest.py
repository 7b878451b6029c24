from contextlib import closing

import pytest

from crawltune.engines.local import LocalEngine
from tests.crawling import Folder
from tests.hadoop_cluster import dead_address, hadoop, hdfs_folder  # noqa: F401 - fixtures
from tests.postgres_server import postgres  # noqa: F401 - a fixture


@pytest.fixture(scope="session")
def shared_engine():
    with closing(LocalEngine(2)) as engine:
        yield engine


@pytest.fixture
def folder(tmp_path, shared_engine):
    return Folder(tmp_path / "crawl", shared_engine)
