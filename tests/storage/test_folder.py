import errno
import os
import time
from contextlib import closing

import pyarrow as pa
import pytest

from crawltune.config import Settings
from crawltune.errors import BusyError, CrawlError
from crawltune.model.files import LinkFile, TableFiles
from crawltune.storage import parquet
from crawltune.storage.catalog.folder import Writer, require
from crawltune.storage.catalog.lease import Lease, current_holder
from crawltune.storage.fs import open_files
from crawltune.storage.schemas import WEBPAGE


@pytest.fixture
def files(tmp_path):
    return open_files(str(tmp_path))


@pytest.fixture
def lease(files):
    with closing(Lease(files, 60)) as held:
        yield held


def commit_file(writer, name):
    writer.files.publish(name, b"rows")
    with writer.commit() as draft:
        draft.tables.replace([TableFiles(link=[LinkFile(name, 0, 0, 0)])])


@pytest.mark.parametrize("commits_since", [1, 9])
def test_a_stale_writer_cannot_commit(files, lease, commits_since):
    stale, current = Writer(files, lease, Settings()), Writer(files, lease, Settings())
    for number in range(commits_since):
        commit_file(current, f"link/{number}")
    with pytest.raises(BusyError):
        commit_file(stale, "link/stale")
    assert require(files) == current.manifest


def test_superseded_files_stay_for_the_grace_period(files, lease):
    patient = Writer(files, lease, Settings())
    commit_file(patient, "link/a")
    commit_file(patient, "link/b")
    files.publish("link/left-by-a-failed-attempt", b"")
    patient.sweep_tables()
    patient.flush()
    assert files.names("link") == ("a", "b")
    commit_file(hasty := Writer(files, lease, Settings({"storage.grace.period": 0})), "link/c")
    assert files.names("link") == ("b", "c")  # an earlier manifest names it
    hasty.flush()
    assert files.names("link") == ("c",)


def test_a_named_lease_passes_between_its_holders_tasks_and_expires(files):
    Lease(files, 60, "nightly").close(keep=True)
    assert current_holder(files) == "the run nightly"
    for other in ("", "weekly"):
        with pytest.raises(BusyError, match="the run nightly"):
            Lease(files, 60, other)
    Lease(files, 0.1, "nightly").close(keep=True)
    time.sleep(0.15)
    Lease(files, 60, "weekly").close()
    assert current_holder(files) is None


def test_times_survive_a_file_and_missing_columns_are_null(files):
    times = [1798180000.123, 0.0, None]
    older = pa.schema([WEBPAGE.field("fetch_time")])
    parquet.write(files, "t.parquet", older, [pa.table({"fetch_time": times})])
    rows = next(parquet.read(files, "t.parquet", WEBPAGE)).to_pylist()
    assert [(row["fetch_time"], row["status"]) for row in rows] == [(each, None) for each in times]


def test_a_damaged_table_file_is_named(files):
    files.publish("t.parquet", b"not Parquet at all")
    with pytest.raises(CrawlError, match=r"t\.parquet"):
        list(parquet.read(files, "t.parquet", WEBPAGE))


def test_commits_work_on_a_mount_without_hard_links(tmp_path, monkeypatch):
    def link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    (files := open_files(str(tmp_path))).publish("a", b"first")
    with pytest.raises(FileExistsError):
        files.publish("a", b"second")
    assert (files.read("a"), files.names("")) == (b"first", ("a",))
