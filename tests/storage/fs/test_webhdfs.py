"""WebHDFS when things go wrong. A relay in front of the real cluster plays the standby and loses the answers."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crawltune.errors import CrawlError
from crawltune.storage.fs import open_files
from crawltune.support.certificates import direct_session

NAMENODE = "127.0.0.1:9870"
STANDBY = json.dumps({"RemoteException": {"exception": "StandbyException", "message": "in state standby"}}).encode()


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if server.refusals:
            server.refusals -= 1
            return self.answer(403, STANDBY)
        if "op=APPEND" in self.path and not body:  # stand in for the DataNode too
            return self.answer(307, b"", f"http://{server.address}{self.path}")
        with direct_session() as session:
            url = f"http://{NAMENODE}{self.path}"
            response = session.request(self.command, url, data=body, allow_redirects=bool(body))
        if server.lose and f"op={server.lose}" in self.path:
            server.lose = None
            return server.meanwhile()
        return self.answer(response.status_code, response.content, response.headers.get("Location"))

    do_PUT = do_POST = do_DELETE = do_GET

    def answer(self, status, body, location=None):
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def relay(hdfs_folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.address = f"127.0.0.1:{server.server_port}"
        server.refusals, server.lose, server.meanwhile = 0, None, lambda: None
        server.files = open_files(hdfs_folder.replace(NAMENODE, server.address))
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_an_unreachable_cluster_is_reported_promptly(dead_address):
    start = time.monotonic()
    with pytest.raises(CrawlError, match=f"{dead_address}: Connection refused"):
        open_files(f"webhdfs://{dead_address}/crawl").list("")
    assert time.monotonic() - start < 5


@pytest.mark.services
class TestOnTheCluster:
    def test_a_dead_and_a_standby_namenode_are_passed_over_once(self, hdfs_folder, dead_address, relay):
        relay.refusals = 100
        files = open_files(hdfs_folder.replace(NAMENODE, f"{dead_address},{relay.address},{NAMENODE}"))
        files.publish("file", b"data")
        assert files.read("file") == b"data"
        assert relay.refusals == 99

    def test_an_election_is_waited_out(self, relay):
        relay.refusals = 5
        relay.files.publish("file", b"data")
        assert relay.files.read("file") == b"data"

    @pytest.mark.parametrize("replace", [False, True])
    def test_a_publish_whose_answer_is_lost_succeeds(self, relay, replace):
        relay.lose = "RENAME"
        relay.files.publish("file", b"data", replace=replace)
        assert (relay.lose, relay.files.names(""), relay.files.read("file")) == (None, ("file",), b"data")

    @pytest.mark.parametrize("draft_deleted", [False, True])
    def test_a_publish_whose_refusal_is_lost_fails(self, relay, hdfs_folder, draft_deleted):
        direct = open_files(hdfs_folder)
        direct.publish("file", b"theirs")
        relay.lose = "RENAME"
        if draft_deleted:
            relay.meanwhile = lambda: direct.delete(direct.names("")[0])
        with pytest.raises(FileExistsError):
            relay.files.publish("file", b"ours")
        assert (direct.names(""), direct.read("file")) == (("file",), b"theirs")

    def test_a_rename_whose_answer_is_lost_succeeds(self, relay):
        relay.files.publish("source", b"data")
        relay.lose = "RENAME"
        relay.files.rename("source", "target")
        assert (relay.lose, relay.files.names("")) == (None, ("target",))

    def test_an_append_whose_answer_is_lost_goes_on_and_is_not_doubled(self, relay):
        appender = relay.files.append("journal")
        appender.write(b"once")
        relay.lose = "APPEND"
        appender.sync()
        assert (relay.lose, relay.files.read("journal")) == (None, b"once")
        appender.write(b"more")
        appender.close()
        assert (relay.files.names(""), relay.files.read("journal")) == (("journal",), b"oncemore")

    def test_denial_names_the_user_and_the_remedy(self, hdfs_folder):
        with pytest.raises(CrawlError, match=r"user stranger .*Permission denied.*HADOOP_USER_NAME") as raised:
            open_files(hdfs_folder.replace("://", "://stranger@")).publish("file", b"data")
        assert "\n" not in str(raised.value)

    def test_an_hdfs_url_finds_the_web_address(self, hdfs_folder):
        open_files(hdfs_folder).publish("file", b"data")
        assert open_files(hdfs_folder.replace(f"webhdfs://{NAMENODE}", "hdfs://")).read("file") == b"data"

    @pytest.mark.parametrize("port", [8020, 8088])
    def test_the_wrong_port_of_the_cluster_is_explained(self, hdfs_folder, port):
        with pytest.raises(CrawlError, match=r"NameNode's web (port|address)"):
            open_files(hdfs_folder.replace(":9870", f":{port}")).list("")
