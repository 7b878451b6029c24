"""HttpFS, dead DataNodes, folders that take no appends, and a task's token, on a mock."""

import base64
import sys
import time

import pytest

from crawltune.errors import BusyError, CrawlError
from crawltune.storage.catalog.lease import Lease, current_holder, extend
from crawltune.storage.fs import open_files
from crawltune.storage.fs.hdfs import client as webhdfs_client
from crawltune.storage.fs.hdfs import moves as webhdfs_moves
from tests.storage.fs.mock_hdfs import HangUpError, RemoteError, serving


@pytest.fixture
def hdfs():
    with serving() as hdfs:
        yield hdfs


@pytest.fixture
def files(hdfs):
    return open_files(f"webhdfs://{hdfs.address}/crawl")


def once_after(hdfs, op, path, action):
    def after(*request):
        if request == (op, path):
            hdfs.after = lambda *request: None
            action()

    hdfs.after = after


def fail(error):
    def action(*arguments):
        raise error

    return action


class TestHttpFs:
    @pytest.fixture(autouse=True)
    def gateway(self, hdfs):
        hdfs.is_httpfs = True

    def test_a_file_is_replaced_only_when_told(self, hdfs, files):
        files.publish("commit", b"first")
        with pytest.raises(FileExistsError):
            files.publish("commit", b"second")
        assert files.read("commit") == b"first"
        files.publish("commit", b"third", replace=True)
        assert {path: data for path, (_, data) in hdfs.files.items()} == {"/crawl/commit": b"third"}

    def test_a_lease_is_renewed_and_a_second_writer_refused(self, files):
        lease = Lease(files, 600, "first")
        with pytest.raises(BusyError, match="the run first"):
            Lease(files, 600, "second")
        lease.close()
        assert current_holder(files) is None

    def test_no_writer_slips_in_while_a_lease_is_replaced(self, hdfs, files):
        Lease(files, 600, "first").close(keep=True)
        seen = []

        def meanwhile():
            other = open_files(files.location)
            seen.append(current_holder(other))
            try:
                other.publish("leases/0000000001.json", b"{}")
            except FileExistsError:
                seen.append("refused")

        once_after(hdfs, "DELETE", "/crawl/leases/0000000001.json", meanwhile)
        extend(files, "first", 600)
        assert seen == ["the run first", "refused"]

    def test_a_writer_that_dies_in_a_replacement_leaves_the_file(self, hdfs, files, monkeypatch):
        monkeypatch.setattr(webhdfs_moves, "STAND_IN_SECONDS", 0.05)
        files.publish("file", b"old")
        once_after(hdfs, "DELETE", "/crawl/file", fail(RemoteError(500, "IOException", "the end")))
        with pytest.raises(OSError, match="the end"):
            files.publish("file", b"new", replace=True)
        assert (files.names(""), files.read("file"), files.open("file").read()) == (("file",), b"new", b"new")
        files.publish("file", b"newer", replace=True)
        assert (list(hdfs.files), files.read("file")) == (["/crawl/file"], b"newer")

    def test_a_rename_whose_answer_is_lost_succeeds(self, hdfs, files):
        files.publish("source", b"data")
        once_after(hdfs, "RENAME", "/crawl/source", fail(HangUpError()))
        files.rename("source", "target")
        assert list(hdfs.files) == ["/crawl/target"]


class TestDeadDataNode:
    def test_it_is_excluded_by_its_ip_address_from_then_on(self, hdfs, files, dead_address):
        hdfs.dead_datanode = dead_address.replace("127.0.0.1", "localhost")
        files.publish("file", b"data")
        assert files.read("file") == b"data"
        transfers = [query for query in hdfs.requests if query["op"] in ("CREATE", "OPEN")]
        assert sum("excludedatanodes" not in query for query in transfers) == 1

    def test_an_append_that_reached_none_goes_to_another(self, hdfs, files, dead_address):
        appender = files.append("journal")
        hdfs.dead_datanode = dead_address
        appender.write(b"one")
        appender.sync()
        assert hdfs.files["/crawl/journal"][1] == b"one"
        appender.close()

    def test_one_that_stays_dead_is_named(self, hdfs, files, dead_address, monkeypatch):
        monkeypatch.setattr(webhdfs_client, "DATANODE_PAUSES", (0, 0.1))
        hdfs.address = dead_address
        with pytest.raises(CrawlError, match=f"DataNode {dead_address}: Connection refused"):
            files.publish("file", b"data")


@pytest.mark.parametrize("is_httpfs", [False, True])
@pytest.mark.parametrize(
    ("arrived", "error"),
    [(0, RemoteError(400, "UnsupportedOperationException", "Append on EC file")), (2, HangUpError())],
    ids=["erasure-coded", "cut-off"],
)
def test_a_failed_append_goes_on_in_chunks(hdfs, files, is_httpfs, arrived, error):
    def on_append(path, data):
        hdfs.add(path, data[:arrived])
        raise error

    hdfs.is_httpfs = is_httpfs
    hdfs.on_append = on_append
    appender, written = files.append("journal"), b""
    for data in (b"one", b"two"):
        appender.write(data)
        appender.sync()
        written += data
        assert files.read("journal") == files.open("journal").read() == written
    created = []
    hdfs.after = lambda op, path: created.append(path) if op == "CREATE" else None
    appender.close()
    assert {path: data for path, (_, data) in hdfs.files.items()} == {"/crawl/journal": b"onetwo"}
    assert len(created) == 1
    assert "/crawl/journal" not in created  # where it could be seen half written


def test_a_chunked_file_is_deleted_whole_and_stays_deleted(hdfs, files):
    hdfs.on_append = fail(HangUpError())
    appender = files.append("journal")
    appender.write(b"one")
    appender.sync()
    open_files(files.location).delete("journal")
    appender.write(b"two")
    with pytest.raises(FileNotFoundError):
        appender.sync()
    assert hdfs.files == {}


def token(kind, service):
    """As Hadoop writes one. The identifier is long enough to need a length of two bytes."""
    return b"\x8f\xc8" + b"i" * 200 + b"".join(bytes([len(each)]) + each for each in (b"password", kind, service))


class TestKerberos:
    def test_a_task_sends_the_token_of_this_file_system(self, hdfs, files, tmp_path, monkeypatch):
        ours = token(b"HDFS_DELEGATION_TOKEN", b"127.0.0.1:8020")
        tokens = [token(b"mapreduce.job", b"127.0.0.1:1"), token(b"HDFS_DELEGATION_TOKEN", b"other:8020"), ours]
        (tmp_path / "tokens").write_bytes(b"HDTS\0\3" + b"".join(b"\1a" + each for each in tokens) + b"\0")
        monkeypatch.setenv("HADOOP_TOKEN_FILE_LOCATION", str(tmp_path / "tokens"))
        hdfs.token = base64.urlsafe_b64encode(ours).decode().rstrip("=")
        files.publish("file", b"data")
        assert files.read("file") == b"data"
        assert sum("user.name" in query for query in hdfs.requests) == 1

    @pytest.mark.parametrize("source", ["site files", "job", "nothing"])
    @pytest.mark.parametrize("other", [b"ha-hdfs:archive", b"127.0.0.1:9000"])
    def test_a_task_sends_the_token_of_this_pair(self, hdfs, tmp_path, monkeypatch, dead_address, source, other):
        ours = token(b"HDFS_DELEGATION_TOKEN", b"ha-hdfs:main")
        tokens = [token(b"HDFS_DELEGATION_TOKEN", other), ours]
        (tmp_path / "tokens").write_bytes(b"HDTS\0\2" + b"".join(b"\1a" + each for each in tokens) + b"\0")
        monkeypatch.setenv("HADOOP_TOKEN_FILE_LOCATION", str(tmp_path / "tokens"))
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
        conf = {
            "dfs.nameservices": "archive,main",
            "dfs.ha.namenodes.main": "a,b",
            "dfs.namenode.http-address.main.a": dead_address,
            "dfs.namenode.http-address.main.b": hdfs.address,
            "dfs.namenode.http-address.archive": "127.0.0.2:9870",
        }
        listed = "".join(f'<property name="{name}" value="{value}"/>' for name, value in conf.items())
        if source == "site files":
            (tmp_path / "hdfs-site.xml").write_text(f"<configuration>{listed}</configuration>")
        for name, value in conf.items() if source == "job" else ():
            monkeypatch.setenv(name.replace(".", "_").replace("-", "_"), value)
        hdfs.token = base64.urlsafe_b64encode(ours).decode().rstrip("=")
        files = open_files(f"webhdfs://{dead_address},{hdfs.address}/crawl")
        files.publish("file", b"data")
        assert files.read("file") == b"data"
        wrong = [query for query in hdfs.requests if query.get("delegation", hdfs.token) != hdfs.token]
        assert len(wrong) == (source == "nothing")

    def test_a_broken_token_file_is_named(self, hdfs, files, tmp_path, monkeypatch):
        (tmp_path / "tokens").write_bytes(b"HDTS\0\1\1a\x10short")
        monkeypatch.setenv("HADOOP_TOKEN_FILE_LOCATION", str(tmp_path / "tokens"))
        hdfs.token = "any"
        with pytest.raises(CrawlError, match="HADOOP_TOKEN_FILE_LOCATION names: it is cut short"):
            files.list("")

    def test_the_missing_extra_is_named_at_once(self, hdfs, files, monkeypatch):
        monkeypatch.setitem(sys.modules, "gssapi", None)
        hdfs.token = "any"
        start = time.monotonic()
        with pytest.raises(CrawlError, match="pip install 'gssapi>="):
            files.list("")
        assert time.monotonic() - start < 5
