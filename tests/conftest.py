import pytest

from tests.crawling import Folder
from tests.hadoop_cluster import dead_address, hadoop, hdfs_folder  # noqa: F401 - fixtures
from tests.postgres_server import postgres  # noqa: F401 - a fixture


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "crawl")
