"""Three DataNodes and NodeManagers and a pair of NameNodes, whose workers use the packed archive."""

import os
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from crawltune.engines.hadoop.engine import folder_tag
from crawltune.engines.hadoop.yarn import ResourceManager
from crawltune.storage.fs import open_files
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from crawltune.support.certificates import direct_session
from dev.web import page, serve
from tests.crawling import COMMAND, heed_interrupts, run, wait_until
from tests.trials.clusters import (
    ON_HADOOP,
    TRIAL,
    cluster,
    crawl_through,
    kill,
    make,
    new_folder,
    seed_file,
    task_environments,
)

pytestmark = TRIAL

SHAPE = {"nodes": 3, "ha": True}


@pytest.fixture(scope="module")
def three_nodes():
    with cluster(**SHAPE):
        yield


@pytest.fixture(scope="module")
def packed(three_nodes):
    archive = run("hadoop-archive", f"{os.environ['CRAWLTUNE_HDFS']}/python").stdout.strip()
    return (*ON_HADOOP, f"-Dhadoop.python.archive={archive}")


@pytest.fixture
def location(three_nodes):
    make("hadoop-up", **SHAPE)  # starts what another test has killed
    return new_folder()


def test_an_erasure_coded_folder_takes_a_journal_and_a_crawl(location, folder):
    files = open_files(location)
    files.client.ask("PUT", "MKDIRS", "")
    for op in ("ENABLEECPOLICY", "SETECPOLICY"):
        files.client.ask("PUT", op, "", ecpolicy="XOR-2-1-1024k")
    appender = files.append("journal/1")
    appender.write(b"one")
    appender.sync()
    assert (files.names("journal"), files.read("journal/1")) == (("1", "1.chunks"), b"one")
    appender.write(b"two")
    appender.close()
    assert (files.names("journal"), files.read("journal/1")) == (("1",), b"onetwo")
    assert files.client.status("journal/1")["ecPolicy"] == "XOR-2-1-1024k"
    files.delete("journal")
    crawl_through(lambda: None, location, folder, pages=24)


def test_a_job_is_killed_although_the_web_port_only_reads(location, folder, tmp_path):
    refused = []

    class ReadOnly(BaseHTTPRequestHandler):
        def do_GET(self):
            with direct_session() as session:
                response = session.get(f"http://127.0.0.1:8088{self.path}", headers={"Accept": "application/json"})
            self.send_response(response.status_code)
            self.end_headers()
            self.wfile.write(response.content)

        def do_PUT(self):
            refused.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(405)

        def log_message(self, *arguments):
            pass

    site = Path(shutil.copytree(os.environ["HADOOP_CONF_DIR"], tmp_path / "conf"), "yarn-site.xml")
    with ThreadingHTTPServer(("127.0.0.1", 0), ReadOnly) as relay, serve({"127.0.0.1": lambda _: page("Any")}) as web:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        site.write_text(site.read_text().replace(":8088", f":{relay.server_port}"))
        run("inject", seed_file(folder, [web.url(f"/{number}") for number in range(200)]), "--dir", location)
        run("generate", "--dir", location)
        env = {**os.environ, "HADOOP_CONF_DIR": str(site.parent)}
        command = [COMMAND, "fetch", "--dir", location, *ON_HADOOP]
        with subprocess.Popen(command, env=env, preexec_fn=heed_interrupts) as fetch:
            wait_until(lambda: web.log, 200)
            fetch.send_signal(signal.SIGINT)
        relay.shutdown()
    assert refused
    assert ResourceManager(HadoopConf()).tagged(folder_tag(open_files(location)), "any", live=True) == []
    assert task_environments(location) == []


def test_a_crawl_outlasts_a_datanode_and_a_nodemanager(location, packed, folder):
    def mishap():
        """Only the daemon dies, so its containers go on fetching until they learn of their successors."""
        task = task_environments(location)[0]
        assert "crawltune-python" in task["PYTHONHOME"]
        node = {"8041": "", "8141": "2", "8241": "3"}[task["NM_PORT"]]
        kill(f"datanode{node}")
        kill(f"nodemanager{node}")

    fetch = crawl_through(mishap, location, folder, *packed, pages=160, delay=2)
    assert fetch["details"]["cluster"]["nodes"] == 3
    print("Resumed:", fetch["counters"]["resumed_records"])
    assert 0 < fetch["counters"]["resumed_records"] < 100  # of a list's 112: its first attempt was still at work


def test_a_crawl_outlasts_the_active_namenode(location, packed, folder):
    files = open_files(location)

    def mishap():
        files.list("")
        before = files.client.active
        kill("namenode" if before.endswith(":9870") else "namenode2")
        make("hadoop-failover")
        assert task_environments(location)
        files.list("")
        assert files.client.active != before

    crawl_through(mishap, location, folder, *packed)


def test_the_pair_starts_again_after_a_stop_just_behind_a_delete(location):
    files = open_files(location)
    files.publish("kept", b"one")
    files.publish("deleted", b"two")
    make("hadoop-failover")  # closes the edit log, so that only the delete lies in the open one
    files.delete("deleted")
    make("hadoop-down")
    make("hadoop-up", **SHAPE)
    assert (files.names(""), files.read("kept")) == (("kept",), b"one")
