"""Through a real HttpFS: the suite that every file system passes, and a crawl."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawltune.storage.fs import open_files
from tests.crawling import run
from tests.storage.fs.test_files import *  # noqa: F403 - the suite, which takes `files` from here
from tests.trials.clusters import ON_HADOOP, TRIAL, cluster, crawl_through, new_folder

pytestmark = TRIAL


@pytest.fixture(scope="module")
def httpfs():
    with cluster(httpfs=True):
        yield


@pytest.fixture
def files(httpfs):
    return open_files(new_folder("CRAWLTUNE_HTTPFS"))


def test_a_file_is_never_missing_while_it_is_replaced(files):
    files.publish("lease/1", b"0")

    def replace():
        for number in range(1, 41):
            files.publish("lease/1", b"%d" % number, replace=True)

    with ThreadPoolExecutor(1) as pool:
        replacing, reader, seen = pool.submit(replace), open_files(files.location), []
        while not replacing.done():
            assert "1" in reader.names("lease")
            seen.append(int(reader.read("lease/1")))
        replacing.result()
    assert seen == sorted(seen)
    assert len(set(seen)) > 5


def test_a_crawl_renews_its_lease_and_a_second_writer_is_refused(files, folder):
    def second_writer():
        for _ in range(10):  # by now, the lease has outlived its first period
            assert "locked by another writer" in run("generate", "--dir", files.location, expect=1).stderr
            time.sleep(0.5)

    crawl_through(second_writer, files.location, folder, *ON_HADOOP, "-Dstorage.lease.period=6")
