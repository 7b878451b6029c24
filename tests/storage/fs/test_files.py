"""What every file system promises."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crawltune.errors import BadInputError
from crawltune.storage.fs import open_files
from crawltune.storage.fs.base import Entry


@pytest.fixture(params=["local", *(pytest.param(name, marks=pytest.mark.services) for name in ("webhdfs", "s3"))])
def files(request, tmp_path):
    fixture = {"webhdfs": "hdfs_folder", "s3": "s3_folder"}.get(request.param)
    return open_files(request.getfixturevalue(fixture) if fixture else str(tmp_path / "crawl"))


def test_create_makes_folders_and_overwrites(files):
    for data in (b"the first", b"", b"second"):
        with files.create("a/b/file") as file:
            file.write(data)
        assert files.read("a/b/file") == data
    files.publish("a/aa", b"1")
    assert [(entry.name, entry.is_folder) for entry in files.list("a")] == [("aa", False), ("b", True)]
    assert open_files(files.location).list("a/b") == [Entry("file", 6, False)]


def test_what_is_missing(files):
    assert files.list("nothing") == []
    files.delete("nothing")
    for use in (files.open, files.read, lambda path: files.rename(path, "other")):
        with pytest.raises(FileNotFoundError):
            use("nothing")


def test_a_file_is_no_folder_and_a_folder_no_file(files):
    files.publish("folder/file", b"x")
    with pytest.raises(NotADirectoryError):
        files.list("folder/file")
    with pytest.raises(IsADirectoryError):
        files.open("folder")


@pytest.mark.parametrize("name", ["a b", "a+b", "100%", "%41", "a&b=c?d#e;f", "größe-日本"])
def test_names_are_kept_as_they_are(files, name):
    files.publish(f"{name}/{name}", b"x")
    files.rename(f"{name}/{name}", f"{name}/{name}.done")
    assert files.names(name) == (f"{name}.done",)
    assert files.read(f"{name}/{name}.done") == b"x"


def test_reads_follow_seeks(files):
    data = random.Random(1).randbytes(3_000_000)
    files.publish("data", data)
    with files.open("data") as file:
        for start, length in [(2_500_000, 10), (5, 2_200_000), (2_999_990, 100), (3_000_000, 1), (4_000_000, 1)]:
            file.seek(start)
            assert file.read(length) == data[start : start + length]
        assert file.seek(-7, io.SEEK_END) == file.tell() == len(data) - 7
        assert file.read() == data[-7:]


def test_parquet_columns_can_be_read(files):
    table = pa.table({"number": range(50_000), "text": [f"row {n}" for n in range(50_000)]})
    with files.create("table.parquet") as file:
        pq.write_table(table, file, row_group_size=10_000)
    with files.open("table.parquet") as file:
        assert pq.ParquetFile(file).read(["text"]) == table.select(["text"])


def test_publish_replaces_only_when_told(files):
    files.publish("commits/1", b"first")
    with pytest.raises(FileExistsError):
        files.publish("commits/1", b"second")
    assert files.read("commits/1") == b"first"
    files.publish("commits/1", b"third", replace=True)
    assert files.read("commits/1") == b"third"
    assert files.names("commits") == ("1",)


def test_one_of_many_publishers_wins(files):
    def publish(number):
        try:
            open_files(files.location).publish("commits/1", b"%d" % number)
        except FileExistsError:
            return None
        return b"%d" % number

    with ThreadPoolExecutor(8) as pool:
        winners = [data for data in pool.map(publish, range(8)) if data]
    assert winners == [files.read("commits/1")]


def test_rename_replaces_and_delete_takes_a_whole_folder(files):
    files.publish("folder/old", b"old")
    files.publish("folder/new", b"new")
    files.rename("folder/new", "folder/old")
    assert (files.names("folder"), files.read("folder/old")) == (("old",), b"new")
    files.delete("folder")
    assert files.list("") == []


def test_an_appended_file_is_new_and_shows_at_once(files):
    appender = files.append("journal/1")
    assert files.names("journal") == ("1",)
    with pytest.raises(FileExistsError):
        files.append("journal/1")
    appender.write(b"one")
    appender.sync()
    assert files.read("journal/1") == b"one"
    appender.write(b"two")
    appender.close()
    assert files.read("journal/1") == b"onetwo"


def test_syncs_from_another_thread_keep_the_order(files):
    appender, written = files.append("journal"), []

    def sync():
        for _ in range(10):
            appender.sync()

    thread = threading.Thread(target=sync)
    thread.start()
    while not written or thread.is_alive():
        written.append(b"%d\n" % len(written))
        appender.write(written[-1])
        thread.join(0.001)
    appender.close()
    assert files.read("journal") == b"".join(written)


def test_an_unknown_scheme_is_bad_input():
    with pytest.raises(BadInputError, match="webhdfs://"):
        open_files("ftp://host/crawl")
