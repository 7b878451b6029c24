"""Ending what must not run on: behind a web port that only reads, and beside a later attempt."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crawltune.engines.hadoop import takeover
from crawltune.engines.hadoop.yarn import ResourceManager
from crawltune.errors import CrawlError
from crawltune.storage.fs import open_files
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from tests.hadoop_cluster import write_site


@pytest.fixture
def script(tmp_path, monkeypatch):
    """The path of bin/hadoop. The application runs until that writes `killed` beside itself."""

    class ReadOnly(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.command == "GET" else 405)
            self.end_headers()
            state = "KILLED" if (tmp_path / "bin/killed").exists() else "RUNNING"
            self.wfile.write(json.dumps({"app": {"state": state}}).encode())

        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), ReadOnly) as server:
        site = {
            "yarn.resourcemanager.webapp.address": f"127.0.0.1:{server.server_port}",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 0,
        }
        write_site(tmp_path / "conf/yarn-site.xml", site)
        monkeypatch.setenv("HADOOP_HOME", str(tmp_path))
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path / "conf"))
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/hadoop").touch(0o755)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path / "bin/hadoop"
        server.shutdown()


def test_a_refused_kill_goes_through_the_client(script):
    script.write_text('#!/bin/sh\n[ "$1" = version ] || echo "$HADOOP_USER_NAME $2 $3 $4" > "${0%/*}/killed"\n')
    ResourceManager(HadoopConf()).kill(["application_1_1"], "ann")
    assert script.with_name("killed").read_text() == "ann application -kill application_1_1\n"


def test_a_kill_that_fails_both_ways_says_why(script):
    script.write_text('#!/bin/sh\n[ "$1" = version ] || { echo not yours; exit 1; }\n')
    with pytest.raises(CrawlError, match=r"(?s)yarn application -kill application_1_1.*not yours"):
        ResourceManager(HadoopConf()).kill(["application_1_1"], "ann")


def test_an_attempt_has_ended_before_a_later_one_goes_on(tmp_path, monkeypatch):
    program = (
        "import sys; from crawltune.engines.hadoop import takeover; from crawltune.storage.fs import open_files\n"
        "takeover.LOOK_SECONDS = 0.01; takeover.take_over(open_files(sys.argv[1]), 'task', '1-1-m-0-2')\n"
        "print(flush=True); input()"
    )
    monkeypatch.setattr(takeover, "WAIT_SECONDS", 1)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: None)  # or it would watch for as long as pytest runs
    command = [sys.executable, "-c", program, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as earlier:
        assert earlier.stdout.readline() == b"\n"
        assert earlier.poll() is None
        takeover.take_over(open_files(str(tmp_path)), "task", "1-1-m-0-1000")
        assert earlier.poll() == 1
