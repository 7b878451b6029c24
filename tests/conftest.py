import gc
import os
import re
import shutil
import socket

import pytest
from hypothesis import settings

from crawltune.support.batches import keep_pandas_out
from tests.crawling import Folder
from tests.hadoop_cluster import dead_address, hadoop, hdfs_folder  # noqa: F401 - fixtures
from tests.postgres_server import postgres  # noqa: F401 - a fixture
from tests.s3_server import minio_variables, s3_folder  # noqa: F401 - fixtures
from tests.stories import told

MEMORY = "/dev/shm"
QUICK_TESTS = "not slow and not services"
NO_QUICK_TEST = re.compile(r"^pytestmark = \[?pytest\.mark\.(slow|services)\b", re.MULTILINE)
# These groups start first, so that neither process ends long after the other.
LONGEST = (
    "hadoop",
    "test_with_scheduler",
    "test_under_constraints",
    "test_on_celery",
    "test_make_airflow",
    "test_round_dag",
    "test_installation",
)

settings.register_profile("quick", max_examples=25)
keep_pandas_out()  # as the command and the DAG do


def examples(full):
    """A property's budget. `make test` spends a quarter of it, and `make test-all` the whole."""
    return full * settings.default.max_examples // 100


def pytest_configure():
    """A crawl syncs every file, and on a disk that takes longer than a small crawl's own work."""
    if os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 4 << 30:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


def pytest_ignore_collect(collection_path, config):
    """Each process imports every file that it collects, and Airflow's API server alone takes seconds."""
    if config.option.markexpr == QUICK_TESTS and collection_path.match("test_*.py"):
        return bool(NO_QUICK_TEST.search(collection_path.read_text(encoding="utf-8"))) or None
    return None


def _group(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    is_on_cluster = "hadoop" in item.fixturenames or any(each in ("hadoop", "webhdfs") for each in values)
    if is_on_cluster and item.get_closest_marker("services") and item.path.stem not in LONGEST:
        return "hadoop"
    return item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, one process takes Hadoop's tests, and any other file stays whole for its fixtures."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=lambda item: LONGEST.index(group) if (group := _group(item)) in LONGEST else len(LONGEST))


def pytest_collection_finish():
    """The garbage collector would otherwise go through all that is imported, again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Crawls note there which settings their user trusts."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "crawl")


@pytest.fixture
def story(tmp_path):
    with told(tmp_path / "crawl") as started:
        yield started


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
    monkeypatch.setattr("crawltune.fetch.http.dns._known", {})
    return table
